given:
  transactions:
    - {id: 1, amount: 500}
    - {id: 2, amount: -1}
    - {id: 3, amount: 2500}

cases:
  - name: rows are tagged and spelt, and a refused one is set aside
    replies:
      tagged:
        - {when: {amount: -1}, status: 422, body: negative amount}
        - {when: {id: 3}, set: {tag: large}}
        - {set: {tag: small}}
      spell:
        - {when: [tag small], reply: TAG SMALL}
        - {when: [tag large], reply: TAG LARGE}
    expect:
      tagged:
        - {id: 1, tag: small}
        - {id: 3, tag: large}
      out:
        - {id: 1, tag: TAG SMALL}
        - {id: 3, tag: TAG LARGE}
      tagged.dead_letters:
        only: [position, error]
        rows:
          - {position: '{"id":2}', error: "http://stand-in answered 422: negative amount"}

  - name: wrong credentials stop the pipeline
    replies:
      tagged: [{status: 401}]
    error: answered 401
