# Has a service tag each transaction, and another one spell its tag. Those that the first refuses
# are printed as dead letters. Run it from the root of the repository, with two secrets in the
# environment:
#
#   export RUNNEL__SECRETS__TAGGER__URL=https://example.com/tag
#   export RUNNEL__SECRETS__SPELLER__URL=https://example.com/upper
functions:
  spell:
    type: http
    arguments: [string]
    returns: string
    secret_name: speller

sources:
  transactions:
    type: file
    path: deploy/examples/quick-start/transactions.csv
    format: csv
    mode: {type: bounded}
    primary_key: id

transforms:
  tagged:
    type: handler
    from: transactions
    primary_key: id
    secret_name: tagger
    schema_override:
      tag: Utf8
      amount: null
    on_error: dead_letter
  spelt:
    type: sql
    primary_key: id
    sql: SELECT id, spell('tag ' || tag) AS tag FROM tagged

sinks:
  out:
    type: print
    from: spelt
  refused:
    type: print
    from: tagged.dead_letters
