# Unpacks binary packages for either processor into folders, with no root and nothing installed.
# PROCESSOR is x86_64 or aarch64. The caller has `set -e`, and a scratch folder in WORK.

declare -A debian_name=([x86_64]=amd64 [aarch64]=arm64)
declare -A conda_name=([x86_64]=linux-64 [aarch64]=linux-aarch64)

system_field() {
    sed -n "s/^$1=//p" /etc/os-release | tr -d '"'
}

own_mirror() {
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        awk -v own="$(system_field VERSION_CODENAME)" '$1 == own && !seen++ { print $2 }'
}

# Ubuntu keeps the two processors on different servers, whose names differ in one way.
ubuntu_mirror_for() {
    if [[ $1 == aarch64 ]]; then
        own_mirror | sed -E 's/archive\./ports./; s|/ubuntu/?$|/ubuntu-ports|'
    else
        own_mirror | sed -E 's/ports\./archive./; s|/ubuntu-ports/?$|/ubuntu|'
    fi
}

# apt_sources PROCESSOR RELEASE: a sources.list, or nothing where this system's own serves.
apt_sources() {
    local own mirror suite
    own=$(system_field VERSION_CODENAME)
    if [[ $2 != "$own" ]]; then
        mirror=${DEBIAN_MIRROR:-$(own_mirror)}
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main contrib"
    elif [[ $(system_field ID) == ubuntu && $1 != "$(uname -m)" ]]; then
        mirror=${UBUNTU_MIRROR:-$(ubuntu_mirror_for "$1")}
        for suite in "$2" "$2-updates"; do
            echo "deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg] $mirror $suite main universe"
        done
    fi
}

# apt_open PROCESSOR [RELEASE]: sets apt_options, for a package list apart from the system's.
apt_open() {
    local release=${2-$(system_field VERSION_CODENAME)}
    local state=$WORK/apt-$1-$release
    apt_options=(-q -o{APT::Architecture,APT::Architectures}"=${debian_name[$1]}"
        -oAcquire::{Languages=none,http::Timeout=30} -oDir::{State::Lists,Cache}"=$state"
        -oDir::State::Status=/dev/null)
    mkdir -p "$state/partial"
    apt_sources "$1" "$release" >"$state.list"
    [[ ! -s $state.list ]] || apt_options+=(-oDir::Etc::{SourceList="$state.list",SourceParts=-})
    # One broken repository fails the update, though the others may have all that is needed.
    apt-get "${apt_options[@]}" update || true
}

# apt_unpack FOLDER PACKAGE...: also puts each one's terms in FOLDER/licences.
apt_unpack() {
    local downloads package name
    downloads=$(mktemp -d "$WORK/debs.XXXXXX")
    mkdir -p "$1/licences"
    (cd "$downloads" && apt-get "${apt_options[@]}" download "${@:2}")
    for package in "$downloads"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$1"
        name=$(dpkg-deb --field "$package" Package)
        [[ ! -e $1/usr/share/doc/$name/copyright ]] ||
            cp "$1/usr/share/doc/$name/copyright" "$1/licences/${name}_$(dpkg-deb --field "$package" Version | sed 's/.*://')"
    done
}

# conda_unpack PROCESSOR FOLDER SPECIFICATION...: likewise, and without what they depend on.
conda_unpack() {
    local record cached
    timeout 900 micromamba create --quiet --yes --no-deps --always-copy --override-channels \
        --channel conda-forge --platform "${conda_name[$1]}" --prefix "$2" \
        --relocate-prefix /nonexistent "${@:3}" </dev/null
    mkdir -p "$2/licences"
    for record in "$2"/conda-meta/*.json; do
        cached=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",\?$/\1/p' "$record")
        {
            sed -n 's/^ *"license": "\(.*\)",\?$/Licence: \1\n/p' "$record"
            find "${cached:?}/info" -path '*/info/licenses/*' -type f -exec cat {} +
        } >"$2/licences/$(basename "$record" .json)"
    done
}

needed_by() {
    LC_ALL=C readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}
