models:
  - name: paid_orders
    columns:
      - name: id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments:
                to: ref('customers')
                field: id
  - name: customer_totals
    columns:
      - name: id
        data_tests: [unique, not_null]
