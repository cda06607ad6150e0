plugin:
  path: .
  preprocessor_ids: [variables]
  side_output_ids: [tally]
  side_output_options:
    tally: {account: acme}
