# From this folder: make && PIPELINE_REGION=eu runnel test
cases:
  - name: words are counted and the region is added
    given:
      numbers:
        - {id: 1, amount: 1.5, name: one two three}
        - {id: 2, amount: 3.0, name: null}
    expect:
      labelled:
        - {id: 1, amount: 1.5, words: 3, region: eu}
        - {id: 2, amount: 3.0, words: null, region: eu}
