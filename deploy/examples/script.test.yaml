cases:
  - name: a large order becomes a fee and the rest
    given:
      orders:
        - {id: 3, amount: 90}
        - {id: 4, amount: 50, _gs_op: u}
    expect:
      entries:
        - {entry: 3/fee, amount: 2.25}
        - {entry: 3/net, amount: 87.75}
        - {entry: 4/fee, amount: 1.25, _gs_op: u}
        - {entry: 4/net, amount: 48.75, _gs_op: u}

  - name: small orders and those without an amount are dropped
    given:
      orders:
        - {id: 1, amount: 49}
        - {id: 2, amount: null}
    expect:
      entries: []
