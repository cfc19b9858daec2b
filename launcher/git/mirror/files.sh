# Functions that export.sh and restore.sh share, so that they see the same files.

# The subject of a snapshot that holds each file as it was on the disk.
BYTE_FOR_BYTE='Files as they stand'

# Keeps the repository $1 from changing line ends, keywords and encodings.
convert_no_file() {
    printf '\n* -text -crlf -eol -ident !working-tree-encoding\n' >>"$1/info/attributes"
}

# git can neither add a folder that has had `git init` and no commit, nor list its files. It takes it for a plain folder
# once the index has an entry in it. The command $1 runs git, and /tmp/opened gets those folders.
open_empty_repositories() {
    : >/tmp/opened
    nothing=$("$1" hash-object -w --stdin </dev/null)
    while
        "$1" ls-files -z --others --exclude-standard | sed -zn '\|/$|p' |
            xargs -0r sh -c 'for folder; do
                [ -n "$(git --git-dir="./$folder.git" rev-list -1 --all)" ] || printf "%s\0" "$folder"
            done' sh >/tmp/found
        [ -s /tmp/found ] && ! tail -c "$(wc -c </tmp/found)" /tmp/opened | cmp -s - /tmp/found
    do
        sed -z "s|.*|100644 $nothing\t&.mosaic-no-such-file|" /tmp/found | "$1" update-index -z --index-info
        cat /tmp/found >>/tmp/opened
    done
}
