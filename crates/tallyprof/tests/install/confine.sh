#!/usr/bin/env bash
# confine.sh COMMAND...: runs it in ./work with ./usr/bin first in PATH, as a user who is not root. The home
# folder is read-only, every temporary folder is noexec, and the checkout and Rust are out of sight.
set -euo pipefail
if [ "$(id -u)" = 0 ]; then
    unshare=(unshare --mount)
    user=(--reuid 65534 --regid 65534 --clear-groups)
else
    unshare=(unshare --mount --map-current-user --keep-caps)
    user=(--inh-caps -all --ambient-caps -all)
fi
[ -v IS_UNSHARED ] || IS_UNSHARED=1 exec "${unshare[@]}" bash "$0" "$@"

lab=$PWD
mkdir -p home work
chmod 755 .
chmod 777 work
mount --bind "$lab" "$lab"
mount -t tmpfs -o ro tmpfs "$lab/home"
for folder in /tmp /var/tmp /dev/shm; do
    mount --rbind "$folder" "$folder"
    mount -o remount,bind,noexec "$folder"
done
for folder in "$CARGO_TARGET_DIR" "$CHECKOUT" "${CARGO_HOME:-$HOME/.cargo}"; do
    [ ! -d "$folder" ] || mount -t tmpfs -o ro tmpfs "$folder"
done
cd "$lab/work"
exec setpriv "${user[@]}" env -i HOME="$lab/home" PATH="$lab/usr/bin:/usr/bin:/bin" "$@"
