"""Makes a thread's private clone, or a check's checkout.

A clone is on the branch `mosaic/THREAD`, has your git name and email, and has only what is committed. Otherwise it
behaves as your checkout does, or `mosaic start` says what differs.

- A path gives the whole repository, at that worktree's HEAD. A URL gives its default branch without submodules, and its
  credentials stay out of the clone.
- A shallow or sparse source gives the same. A partial clone gives the objects that it has, and nothing is fetched.
- Submodules that are checked out come along, and so do Git LFS files. The sandbox needs `git-lfs` for those.
- Your ignore rules and hooks come along. Hooks run in the sandbox, so their programs must be there.
- Commits are not signed, because your key stays outside. Files under a filter such as git-crypt are as they are stored.

The threads of one source read its history from the same packs, which hold only what its branches and tags lead to. A
clone names them by a relative path, so copy it with `git clone`, or run `git repack -a -d` before `cp`.

Mosaic's own git ignores your git settings and `GIT_*` variables. To reach a remote it keeps `credential.*`, `url.*`,
`http.*`, `ssh.*`, `protocol.*`, `lfs.*`, `core.sshCommand`, `core.askPass`, `core.gitProxy` and `safe.directory`, and
the variables for ssh, TLS and proxies.
"""
