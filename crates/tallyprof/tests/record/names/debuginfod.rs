//! Downloads from a server of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::later::BUILD;
use crate::harness::{Folder, Outcome};

/// The first part of a path says how it answers for the program's debug file: `right`, `missing`, `wrong`, `silent` or `stalling`.
struct Server {
    folder: Folder,
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Server {
        let folder = Folder::build(&format!(
            "{BUILD}; cc -O1 -g -Wl,--build-id inlining.c -o other; tallyprof record --calls ./prog"
        ));
        let id = folder.run("readelf -n prog | sed -n 's/.*Build ID: //p'");
        let [right, wrong] =
            ["debug/prog.debug", "other"].map(|name| std::fs::read(folder.path(name)).unwrap());
        let (listener, requests) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (url, seen) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&requests));
        std::thread::spawn(move || {
            let mut kept_open = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|it| !it.is_empty())
                    .collect();
                let path = head[0].split(' ').nth(1).unwrap().to_owned();
                let found = |body: &[u8], sent: usize| {
                    [
                        format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(),
                        &body[..sent],
                    ]
                    .concat()
                };
                let answer = match path.strip_suffix(&format!("/buildid/{}/debuginfo", id.trim())) {
                    Some("/right") => found(&right, right.len()),
                    Some("/wrong") => found(&wrong, wrong.len()),
                    Some("/stalling") => found(&right, 100),
                    Some("/silent") => Vec::new(),
                    _ => b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".to_vec(),
                };
                seen.lock().unwrap().push(path);
                stream.write_all(&answer).unwrap();
                kept_open.push(stream);
            }
        });
        Server { folder, url, requests }
    }

    fn run(&self, kinds: &[&str], arguments: &str) -> Outcome {
        let urls = Vec::from_iter(kinds.iter().map(|kind| format!("{}/{kind}/", self.url))).join(" ");
        let environment = format!(
            "DEBUGINFOD_URLS='{urls}' DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_TIMEOUT=2 NO_PROXY=127.0.0.1"
        );
        self.folder.exits(&format!("{environment} tallyprof {arguments}"), 0)
    }

    fn names(&self, kinds: &[&str], option: &str) -> (bool, String) {
        let outcome = self.run(kinds, &format!("report --view functions --top 0 {option}"));
        (outcome.stdout.contains("descend"), outcome.stderr)
    }
}

#[test]
fn servers_are_asked_only_when_that_is_wanted_and_the_cache_always() {
    let server = Server::start();
    assert!(!server.names(&["right"], "").0 && server.requests.lock().unwrap().is_empty());
    let (is_named, said) = server.names(&["missing", "right"], "--debuginfod");
    assert!(is_named && said.contains("downloaded the debuginfo of prog"), "{said}");
    server.requests.lock().unwrap().clear();
    assert!(server.names(&["right"], "").0 && server.requests.lock().unwrap().is_empty());
    server.folder.run("rm -r cache");
    assert!(server.run(&["right"], "record --debuginfod --calls ./prog").stderr.contains("descend"));
    server.folder.says("DEBUGINFOD_URLS= tallyprof report --debuginfod", 2, "set DEBUGINFOD_URLS");
}

#[test]
fn a_miss_a_wrong_file_and_a_stall_cost_only_the_names() {
    let server = Server::start();
    for (kind, words) in [
        ("missing", "has no debuginfo of prog"),
        ("wrong", "is not of that build"),
        ("silent", "stalled for 2 s"),
        ("stalling", "stalled for 2 s"),
    ] {
        let (is_named, said) = server.names(&[kind], "--debuginfod");
        assert!(!is_named && said.contains(words), "{kind}: {said}");
        assert_eq!(server.folder.run("mkdir -p cache; find cache -type f"), "", "{kind}");
    }
    assert!(server.names(&["stalling", "wrong", "right"], "--debuginfod").0);
}
