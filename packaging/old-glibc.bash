# Makes packaged libraries load on the oldest glibc that hosts may have. Their code is not changed:
# they only stop asking for a function's later version. The caller is in the project's root.

oldest_glibc_minor=28

# Prints "OFFSET MINOR" for each version of glibc that FILE asks for. The offset is that of its
# Elf64_Vernaux record, as a sum.
glibc_records() {
    LC_ALL=C readelf --version-info "$1" 2>/dev/null | awk '
        $3 == "Offset:" { section = $4 }
        $2 == "Name:" && split($3, version, ".") > 1 && version[1] == "GLIBC_2" {
            print section "+" substr($1, 1, length($1) - 1), version[2]
        }' || true
}

newer_records() {
    glibc_records "$1" | awk -v oldest=$oldest_glibc_minor '$2 > oldest { print $1 }'
}

# files_for_newer_glibc FOLDER...
files_for_newer_glibc() {
    local file
    find "$@" -type f \( -name '*.so*' -o -perm -u+x \) | while read -r file; do
        [[ -z $(newer_records "$file") ]] || echo "$file"
    done
}

newer_functions() {
    LC_ALL=C readelf --dyn-syms --wide "$1" | awk -v oldest=$oldest_glibc_minor '
        $7 == "UND" && split($8, parts, "@GLIBC_2.") == 2 && parts[2] + 0 > oldest { print parts[1] }'
}

# patchelf leaves the records of versions that nothing uses, and the loader still demands them. So
# they get the hash (at 0) and the name (at 8) of the oldest.
overwrite_newer_records() {
    local oldest record field
    oldest=$(glibc_records "$1" | sort -nk 2 | awk 'NR == 1 { print $1 }')
    for record in $(newer_records "$1"); do
        for field in 0 8; do
            dd if="$1" of="$1" bs=1 count=4 skip=$((oldest + field)) seek=$((record + field)) \
                conv=notrunc status=none
        done
    done
}

# fit_to_old_glibc PROCESSOR LIBRARIES FOLDER: changes the files below FOLDER that need it. Some then
# need libold-glibc.so, for what an old glibc lacks or keeps in other files; it goes in LIBRARIES.
fit_to_old_glibc() {
    local file name options
    while read -r file; do
        options=()
        for name in $(newer_functions "$file"); do
            options+=(--clear-symbol-version "$name")
        done
        # An old libm has its functions, in an earlier version.
        if newer_functions "$file" | grep -vxE '(log|exp)2?|pow' >/dev/null; then
            options+=(--add-needed libold-glibc.so)
            [[ -e $2/libold-glibc.so ]] || "$1-linux-gnu-gcc" -O2 -s -shared -fPIC -DAS_LIBRARY \
                -o "$2/libold-glibc.so" remote/compat/old_glibc.c \
                -Wl,--no-as-needed,-l:libpthread.so.0,-l:libdl.so.2,-l:librt.so.1
        fi
        overwrite_newer_records "$file"
        # GH200 and GB200 systems have pages of 64 KiB.
        patchelf --page-size 65536 "${options[@]}" "$file"
    done < <(files_for_newer_glibc "$3")
}
