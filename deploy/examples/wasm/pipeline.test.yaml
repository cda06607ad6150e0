# Run "make build/examples/example.wasm" first, and this from the root of the repository.
cases:
  - name: addresses are hidden and amounts are scored
    given:
      users:
        - {id: 1, email: ada@example.com, amount: 12.5}
        - {id: 2, email: null, amount: null}
    expect:
      scored:
        - {id: 1, email: "***@example.com", score: 26}
        - {id: 2, email: null, score: null}
