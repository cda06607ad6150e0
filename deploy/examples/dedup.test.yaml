cases:
  - name: an order that comes again is dropped
    given:
      orders:
        - {id: 1, status: open}
        - {id: 2, status: open}
        - {id: 1, status: open}
    expect:
      new_orders:
        - {id: 1, status: open}
        - {id: 2, status: open}

  - name: an update is a repeat, and a delete makes the order new again
    given:
      orders:
        - {id: 1, status: open}
        - {id: 1, status: paid, _gs_op: u}
        - {id: 1, _gs_op: d}
        - {id: 1, status: reopened}
    expect:
      new_orders:
        - {id: 1, status: open}
        - {id: 1, _gs_op: d}
        - {id: 1, status: reopened}
