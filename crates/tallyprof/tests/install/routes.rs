//! From Git, from packaged crates, and from a Debian package.

use serde_json::Value;

use super::run;
use crate::harness::{Folder, is_root};

const CONFINED: &str = r#"bash "$TESTS/install/confine.sh""#;

/// 1,000 calls, each of which reads and writes the global once.
const PROGRAM: &str = "volatile long total;
__attribute__((noinline)) void add(void) { total++; }
int main(void) { for (int i = 0; i < 1000; i++) add(); }";

/// First it checks that it is as confined as it is meant to be.
const JOBS: &str = r#"
test "$(id -u)" != 0
touch ~/file 2>&1 | grep -q Read-only
copy=$(mktemp); install /bin/true "$copy"
if "$copy"; then exit 1; fi
rm "$copy"
cc -O1 ../prog.c -o plain
tallyprof instrument cc -O1 ../prog.c -o instrumented
tallyprof record -o calls.tally --calls -- ./plain
tallyprof record -o accesses.tally -- ./instrumented
tallyprof record -o emulated.tally --emulate -- ./plain
tallyprof report calls.tally --format json --view functions --function add
tallyprof report accesses.tally --format json --view objects --filter total
tallyprof report emulated.tally --format json --view objects --filter total
"#;

fn assert_it_works(folder: &Folder) {
    folder.write("prog.c", PROGRAM);
    folder.write("jobs", JOBS);
    let printed = run(folder, &format!("chmod -R a+rX .; {CONFINED} bash -e ../jobs"));
    let reports = serde_json::Deserializer::from_str(&printed).into_iter::<Value>().map(Result::unwrap);
    let sums =
        reports.zip(["calls", "reads", "writes"]).map(|(it, field)| it["rows"][0][field]["sum"].clone());
    assert_eq!(Vec::from_iter(sums), [1000; 3], "{printed}");
}

/// Cargo keeps a clone for each URL, so this one stays the same. It has uncommitted changes too.
const FROM_GIT: &str = r#"
# Cargo takes the files of its clones to be unchanged, and would keep an earlier runtime.
rm -rf "$CARGO_TARGET_DIR"/debug/.fingerprint/tallyprof-*
origin=$CARGO_TARGET_DIR/origin
rm -rf "$origin"; git init -q "$origin"
git -C "$CHECKOUT" ls-files -z --cached --others --exclude-standard |
    tar -C "$CHECKOUT" --null -T - --ignore-failed-read -c | tar -C "$origin" -x
git -C "$origin" add --force .
git -C "$origin" -c user.name=test -c user.email= commit -q --no-gpg-sign -m Copy
cargo install --debug --locked --root usr --git "file://$origin" tallyprof
"#;

const FROM_DEBIAN_PACKAGE: &str = r#"
package=$("$CHECKOUT/packaging/deb" --profile dev)
apt-get install --simulate "$package" | grep '^Inst tallyprof'
dpkg-deb --field "$package" Depends | grep libc6
if dpkg-deb --contents "$package" | grep -Ev '^([-d]rwxr-xr-x|-rw-r--r--) root/root'; then exit 1; fi
dpkg-deb --extract "$package" .
ls usr/share/{man/man1/tallyprof-record.1.gz,bash-completion/*/tallyprof,zsh/*/_tallyprof,fish/*/tallyprof.fish}
"#;

const AS_ONE_STATIC_FILE: &str = r#"
cargo rustc --manifest-path "$CHECKOUT/Cargo.toml" --locked -p tallyprof --bin tallyprof -- -Ctarget-feature=+crt-static
install -D "$CARGO_TARGET_DIR/debug/tallyprof" usr/bin/tallyprof
if readelf -ld usr/bin/tallyprof | grep -E 'INTERP|NEEDED'; then exit 1; fi
"#;

/// Installing verifies the crates. The patches stand in for a registry that has them.
const FROM_PACKAGED_CRATES: &str = r#"
rm -f "$CARGO_TARGET_DIR"/package/*.crate
cargo package --manifest-path "$CHECKOUT/Cargo.toml" --workspace --allow-dirty --no-verify
mkdir -p crates/.cargo; cd crates
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do tar -xmf "$crate"; done
for crate in tallyprof-[a-z]*; do
    echo "patch.crates-io.${crate%-[0-9]*}.path = '$crate'" >> .cargo/config.toml
done
cd tallyprof-[0-9]*
ls LICENSE-MIT LICENSE-APACHE README.md
cargo update --workspace
cargo install --debug --locked --root ../../usr --path .
cd ../..; rm -r crates
"#;

/// One after the other, since they write the same binary. The second finds it built already.
#[test]
#[ignore = "needs git, dpkg-dev, qemu-user, the registry and a mount namespace"]
fn each_route_gives_a_binary_that_works() {
    for route in [FROM_GIT, FROM_DEBIAN_PACKAGE, AS_ONE_STATIC_FILE, FROM_PACKAGED_CRATES] {
        let folder = Folder::new();
        run(&folder, route);
        assert_it_works(&folder);
    }
}

/// Stands in for the program or the compiler: tells which paths it was handed, and waits.
const WITNESS: &str = r#"#!/bin/sh
[ "$1" != --version ] || exec cc --version
{ env; echo "$@"; tr '\0' ' ' < /proc/$PPID/cmdline; } > paths
read -r _ < go
"#;

/// Prints the name of each file that its owner could change, and another user cannot.
const TRY_AS_TWO_USERS: &str = r#"
chmod 777 .; chmod 755 witness; install "$(command -v tallyprof)" .; mkfifo -m 666 paths go
as() { setpriv --reuid "$1" --regid "$1" --clear-groups env PATH=/usr/bin:/bin "${@:2}"; }
try() {
    as 65534 timeout 60 ./tallyprof "$@" &
    for path in $(timeout 60 grep -o '/proc/[0-9]*/fd/[0-9]*' paths | sort -u); do
        if as 65534 test -w "$path" && as 65533 test ! -w "$path" -a ! -w "${path%/*}"; then readlink "$path"; fi
    done
    timeout 60 sh -c 'echo > go'; wait $!
}
try record -- ./witness
try instrument ./witness prog.c
try record --emulate -- /bin/sh -c './witness; true'
"#;

#[test]
#[ignore = "needs root and qemu-user"]
fn as_root_no_other_user_can_touch_what_is_handed_over() {
    assert!(is_root());
    let folder = Folder::new();
    folder.write("witness", WITNESS);
    let printed = run(&folder, TRY_AS_TWO_USERS);
    for name in ["runtime", "hooks", "specs", "plugin"] {
        assert!(printed.contains(&format!("/memfd:tallyprof-{name}")), "{name}: {printed}");
    }
}
