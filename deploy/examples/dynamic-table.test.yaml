schemas:
  watched: {order_id: int64, reason: string}

given:
  orders:
    - {id: 1, status: open}
    - {id: 2, status: paid}
    - {id: 3, status: open}

cases:
  - name: watched orders come with their reason
    given:
      watched:
        - {order_id: 2, reason: new customer}
        - {order_id: 3}
        - {order_id: 9, reason: no such order}
    expect:
      watched_orders:
        - {id: 2, status: paid, reason: new customer}
        - {id: 3, status: open, reason: null}

  - name: nothing passes while nothing is watched
    given:
      watched: []
    expect:
      out: []
