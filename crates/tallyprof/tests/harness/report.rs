//! What `--format json` prints.

use serde_json::Value;

use super::folder::Folder;

pub trait Report {
    fn rows(&self) -> &[Value];

    /// The first row with that value in that field.
    #[track_caller]
    fn row(&self, field: &str, value: &str) -> &Value;

    /// All of them, in one text.
    fn warnings(&self) -> String;
}

impl Report for Value {
    fn rows(&self) -> &[Value] {
        self["rows"].as_array().unwrap()
    }

    fn row(&self, field: &str, value: &str) -> &Value {
        match self.rows().iter().find(|row| row[field] == value) {
            Some(row) => row,
            None => panic!("no {value} in {self}"),
        }
    }

    fn warnings(&self) -> String {
        Vec::from_iter(self["warnings"].as_array().unwrap().iter().map(|it| it.as_str().unwrap())).join("\n")
    }
}

impl Folder {
    /// Adds `--format json` to the script's last command.
    #[track_caller]
    pub fn json(&self, script: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{script} --format json"))).unwrap()
    }

    #[track_caller]
    pub fn report(&self, arguments: &str) -> Value {
        self.json(&format!("tallyprof report {arguments}"))
    }

    /// Of `profile.tally`. Options may follow the view's name.
    #[track_caller]
    pub fn view(&self, view: &str) -> Value {
        self.report(&format!("--view {view}"))
    }

    /// A field, such as `reads/sum`, of the row whose name is `name`, or that and more words.
    #[track_caller]
    pub fn figure(&self, view: &str, name: &str, field: &str) -> Option<u64> {
        let is_name =
            |text: &str| text.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        let is_it = |row: &&Value| {
            ["phase", "name", "metric", "object"].iter().any(|key| row[key].as_str().is_some_and(is_name))
        };
        self.view(view).rows().iter().find(is_it)?.pointer(&format!("/{field}"))?.as_u64()
    }
}
