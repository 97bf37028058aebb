//! Completions and man pages.

use super::run;
use crate::harness::Folder;

#[test]
fn bash_completes_commands_options_and_values() {
    let folder = Folder::new();
    let complete = |line: &str| {
        let script = format!(
            r#"source <(tallyprof completions bash); COMP_WORDS=(tallyprof {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _tallyprof tallyprof "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo -n "${{COMPREPLY[@]}}""#
        );
        run(&folder, &script)
    };
    assert_eq!(complete("rec"), "record");
    assert_eq!(complete("record --call"), "--calls --calls-in");
    assert_eq!(complete("report --view sh"), "sharing");
}

#[test]
#[ignore = "needs zsh and fish"]
fn other_shells_take_their_completions() {
    let script = r#"tallyprof completions zsh | zsh -n; tallyprof completions fish > script
        HOME=$PWD fish -c 'source script; complete -C "tallyprof report --view sh"'"#;
    assert!(run(&Folder::new(), script).starts_with("sharing\t"));
}

#[test]
fn each_command_has_a_page_with_every_option_and_example_of_its_help() {
    let folder = Folder::new();
    let overview = run(&folder, r#"tallyprof man new/man1; tallyprof --help"#);
    let listed = overview.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line[2..].split(' ').next());
    let commands = Vec::from_iter(commands.filter(|&name| !name.is_empty() && name != "help"));
    assert!(commands.contains(&"record") && commands.contains(&"gprof"), "{commands:?}");
    for command in commands {
        let page = run(&folder, &format!("cat new/man1/tallyprof-{command}.1")).replace(r"\-", "-");
        let help = run(&folder, &format!(r#"tallyprof {command} --help"#));
        let words = help.split(|letter: char| !letter.is_ascii_lowercase() && letter != '-');
        let options = words.filter(|word| word.starts_with("--"));
        let is_plain_example = |line: &&str| line.starts_with("  tallyprof ") && !line.contains(['\'', '\\']);
        let is_on_a_line = |example: &str| page.lines().any(|line| line == example);
        options.for_each(|option| assert!(page.contains(option), "{command} lacks {option}"));
        help.lines()
            .filter(is_plain_example)
            .for_each(|it| assert!(is_on_a_line(it), "{command} lacks {it}"));
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let said = run(&Folder::new(), r#"touch file; tallyprof man file/man1 2>&1 || echo "status $?""#);
    assert!(said.contains("cannot make the folder file/man1") && said.ends_with("status 1\n"), "{said}");
}
