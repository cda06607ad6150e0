# After "make all build/examples/example.wasm", from the root of the repository:
#
#   RUNNEL__PLUGIN__PATH=build/examples/plugins runnel test deploy/examples/chain.yaml
cases:
  - name: each link leaves its mark
    given:
      numbers:
        - {id: 1, amount: 1.5, name: row one}
        - {id: 2, amount: 3.0, name: two}
    replies:
      shout:
        - {when: [row one], reply: ROW ONE}
        - {when: [two], reply: TWO}
      tagged:
        - {when: {parity: odd}, set: {tag: first}}
        - {set: {tag: other}}
    expect:
      addressed:
        only: [id, email]
        rows:
          - {id: 1, email: odd@example.com}
          - {id: 2, email: even@example.com}
      out:
        - {id: 1, email: "***@example.com", summary: "first ROW ONE: 2 words, score 4"}
        - {id: 2, email: "****@example.com", summary: "other TWO: 1 words, score 7"}
