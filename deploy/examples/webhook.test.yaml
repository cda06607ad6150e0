cases:
  - name: only large transactions raise an alert
    given:
      transactions:
        - {id: 1, amount: 1000}
        - {id: 2, amount: 1001}
    expect:
      alerts:
        - {id: 2, amount: 1001}
