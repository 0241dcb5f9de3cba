shop:
  target: local
  outputs:
    local:
      type: hive
      host: localhost
      port: "{{ env_var('SKEP_PORT', '10000') | as_number }}"
      schema: shop
      # This is dbt-hive's name for a user and a password.
      auth_type: ldap
      user: dbt
      password: "{{ env_var('SKEP_PASSWORD') }}"
      use_ssl: false
      use_http_transport: false
      threads: 4
