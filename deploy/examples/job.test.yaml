cases:
  - name: logs the transactions above 1000
    given:
      raw_transactions:
        - {id: 1, amount: 1000}
        - {id: 2, amount: 1500}
    expect:
      log:
        - {id: 2, amount: 1500}
