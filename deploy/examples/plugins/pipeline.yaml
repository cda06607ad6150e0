# With config.yaml, this uses every example plugin. From this folder:
#
#   make && PIPELINE_REGION=eu runnel
sources:
  numbers: {type: counter, count: 3}
transforms:
  counted:
    type: sql
    primary_key: id
    sql: SELECT id, amount, word_count(name) AS words FROM numbers
  labelled:
    type: label
    from: counted
    column: region
    value: ${REGION}
sinks:
  out: {type: lines, from: labelled}
