cases:
  - name: keeps the ids of amounts below 2000
    given:
      transactions:
        - {id: 1, amount: 1999}
        - {id: 2, amount: 2000}
        - {id: 3, amount: null}
        - {id: 4, amount: -5}
    expect:
      small: [{id: 1}, {id: 4}]
