# Hides addresses with a WebAssembly transform, and scores rows with a function of the same module.
# Run "make build/examples/example.wasm", and then this, from the root of the repository.
functions:
  score:
    type: wasm
    arguments: [float64]
    returns: float64
    module: {path: build/examples/example.wasm}

sources:
  users:
    type: file
    path: deploy/examples/wasm/users.json
    format: json
    mode: {type: bounded}
    primary_key: id

transforms:
  masked:
    type: wasm
    from: users
    primary_key: id
    module: {path: build/examples/example.wasm}
  scored:
    type: sql
    primary_key: id
    sql: SELECT id, email, score(amount) AS score FROM masked

sinks:
  out:
    type: print
    from: scored
