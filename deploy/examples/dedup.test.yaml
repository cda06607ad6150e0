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
