# From the root of the repository: build/bin/runnel test deploy/examples/quick-start/pipeline.yaml
cases:
  - name: keeps amounts above 1000
    given:
      raw_transactions:
        - {id: 1, amount: 1000}
        - {id: 2, amount: 1001}
        - {id: 3, amount: null}
    expect:
      large_transactions:
        - {id: 2, amount: 1001}

  - name: an update and a delete stay what they are
    given:
      raw_transactions:
        - {id: 2, amount: 3000, _gs_op: u}
        - {id: 2, amount: 3000, _gs_op: d}
    expect:
      print_large:
        - {id: 2, amount: 3000, _gs_op: u}
        - {id: 2, amount: 3000, _gs_op: d}
