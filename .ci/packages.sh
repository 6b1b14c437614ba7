# Install those of these Debian packages that are missing.
need_packages() {
    if ! dpkg-query --status "$@" >/dev/null 2>&1; then
        local as_root=()
        [ "$(id -u)" = 0 ] || as_root=(sudo)
        "${as_root[@]}" apt-get update -q
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$@"
    fi
}
