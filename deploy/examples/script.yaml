# Turns each large order into a fee and a net amount with TypeScript, and drops the small ones. Run
# it from the root of the repository.
sources:
  orders:
    type: file
    path: deploy/examples/orders.json
    format: json
    mode: {type: bounded}
    primary_key: id

transforms:
  entries:
    type: script
    from: orders
    primary_key: entry
    schema: {entry: string, amount: "decimal(10,2)"}
    language: typescript
    script: |
      interface Order {
        id: number;
        amount: number | null;
      }

      const FEE_RATE = 0.025;

      function process({ id, amount }: Order) {
        if (amount === null || amount < 50) return null;
        const fee = amount * FEE_RATE;
        return [
          { entry: `${id}/fee`, amount: fee.toFixed(2) },
          { entry: `${id}/net`, amount: (amount - fee).toFixed(2) },
        ];
      }

sinks:
  out:
    type: print
    from: entries
