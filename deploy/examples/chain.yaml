# Every way to extend a pipeline, in one chain. Run "make all build/examples/example.wasm", and then
# this, from the root of the repository. tests/support/recorder.py can play both endpoints:
#
#   RUNNEL__PLUGIN__PATH=build/examples/plugins \
#   RUNNEL__SECRETS__SHOUTER__URL=http://127.0.0.1:PORT/upper \
#   RUNNEL__SECRETS__TAGGER__URL=http://127.0.0.1:PORT/tag runnel deploy/examples/chain.yaml
functions:
  parity:
    type: script
    arguments: [int64]
    returns: string
    language: js
    script: "id => id % 2 ? 'odd' : 'even'"
  score:
    type: wasm
    arguments: [float64]
    returns: float64
    module: {path: build/examples/example.wasm}
  shout: {type: http, arguments: [string], returns: string, secret_name: shouter}

sources:
  numbers: {type: counter, rows_per_second: 500}

transforms:
  computed:
    type: sql
    primary_key: id
    sql: >
      SELECT id, parity(id) AS parity, score(amount) AS score, shout(name) AS name,
             word_count(name) AS words
      FROM numbers
  tagged:
    type: handler
    from: computed
    primary_key: id
    secret_name: tagger
    schema_override: {tag: Utf8}
  addressed:
    type: script
    from: tagged
    primary_key: id
    language: ts
    schema: {id: int64, email: string, summary: string}
    script: |
      interface Row { id: number; parity: string; score: number; name: string; words: number; tag: string }

      function process(row: Row) {
        const summary = `${row.tag} ${row.name}: ${row.words} words, score ${row.score}`;
        return { id: row.id, email: `${row.parity}@example.com`, summary };
      }
  masked:
    type: wasm
    from: addressed
    primary_key: id
    module: {path: build/examples/example.wasm}

sinks:
  out: {type: lines, from: masked, path: chain.jsonl}
