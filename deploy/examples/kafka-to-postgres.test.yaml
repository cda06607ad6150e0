# The topic's schema is in the registry, so it is stated here. A path would name an Avro schema.
schemas:
  raw.transactions: {id: int64, amount: "decimal(20,2)"}

cases:
  - name: the limit holds to the cent
    given:
      raw.transactions:
        - {id: 1, amount: 1000.00}
        - {id: 2, amount: 1000.01}
        - {id: 3, amount: 123456789012345678.91}
    expect:
      pg.large_transactions:
        - {id: 2, amount: 1000.01}
        - {id: 3, amount: 123456789012345678.91}

  - name: the delete of a large transaction reaches the table
    given:
      raw.transactions:
        - {id: 2, amount: 1500, _gs_op: d}
    expect:
      pg.large_transactions:
        - {id: 2, amount: 1500, _gs_op: d}
