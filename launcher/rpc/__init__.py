"""The wire: JSON-RPC on a socket, how verbs are declared, and who may call them.

Every command is a call on `host.sock` in the data root. It speaks JSON-RPC 2.0, with one message to a line, parameters
by name and no batches. Calls on one connection begin in order and run side by side. An error's `data.code` is one of
the error codes.

```sh
echo '{"jsonrpc": "2.0", "id": 1, "method": "thread.list"}' | nc -NU ~/.local/share/mosaic/host.sock
```

A `human` is known by the socket's peer uid, and any other uid is refused. A `reader` is a connection that has given up
writing with `connection.configure`. An agent is known by its sandbox's own socket, and may use its role's tools within
its project.

`thread.start` and `message.send` take a `key`, which makes a retry safe. A message is on disk before it is
acknowledged, and every request gets exactly one result. One whose turn was cut off is never run again, because it may
have had effects.

These notifications come before the result of the call that causes them.

- `note` and `warning` have a `text` to show a person. Any call may bring a warning, about the config or a restart.
- `restarting` says that the connection is about to be closed. `begun` has the ids of the calls that are not safe to
  repeat on the next one.
- `accepted` says that the `message` is on disk.
- `text` has a piece of `text` that the agent says, with its `message`, `turn` and `step`. A new step is a new passage.
  A client that falls behind loses pieces, and never the result.
- `text_withdrawn` says that the text of that `turn` and `step` is void, because the model's reply broke off.
- `tool` has the `message`, and the `name` and `summary` of a tool call. The name `retry` means that the provider is
  asked again.
- `tool_end` has the `name`, `summary`, `failed` and `text` of a call that has ended. Only `watch` sends it.
- `progress` has a `text` that a set-up or a check has printed.
- `landing` and `work` have the new state of the landing, or of the `mosaic work`, that is waited for.
- `changed` has a `cursor`, and the names of the `threads` that have changed, or null if anything may have.
- `threads` has the `threads` that have changed, the names of those `removed`, each project's `launches`, the
  `projectNeeds`, and each `work` that goes on.
- `row` is a message to or from the watched thread.
- `listening` says that `thread.port` serves its `port`, and `started` carries a command's descriptors as `SCM_RIGHTS`.
"""
