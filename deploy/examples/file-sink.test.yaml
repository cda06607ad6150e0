cases:
  - name: only large transactions are archived
    given:
      transactions:
        - {id: 1, amount: 1000}
        - {id: 2, amount: 1001}
    expect:
      archive:
        - {id: 2, amount: 1001}
