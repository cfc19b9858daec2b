# Runs in the thread's own sandbox. Stdin is a pack. Each argument is the name of a ref, a space, and its commit.
#
# Replaces origin/* and threads/*, and leaves the agent's branches and files alone. Only the refs that differ are
# locked, and none of the agent's hooks can keep them locked.
set -eu
export LC_ALL=C
update() { git -c core.hooksPath=/dev/null update-ref --stdin; }

git unpack-objects -q
lists=$(mktemp -d)
trap 'rm -r "$lists"' EXIT
printf '%s\n' "$@" | sed '/^$/d' | sort >"$lists/wanted"
git for-each-ref --format='%(if)%(symref)%(then)%(else)%(refname) %(objectname)%(end)' \
    refs/remotes/origin refs/remotes/threads | sed '/^$/d' | sort >"$lists/present"

# Deletions go first and apart, because the branch `a` cannot become `a/b` in one step.
join -v 1 "$lists/present" "$lists/wanted" | sed 's/^/delete /' | update
comm -13 "$lists/present" "$lists/wanted" | sed 's/^/update /' | update
