"""Which parts of the suite apply to skep. What is not named here is as SQLAlchemy's default has it."""

from sqlalchemy.testing import exclusions
from sqlalchemy.testing.requirements import SuiteRequirements

SUPPORTED = """
    views temporary_tables temp_table_names has_temp_table schemas schema_create_delete
    comment_reflection comment_reflection_full_unicode table_ddl_if_exists view_column_reflection
    ctes ctes_with_update_delete window_functions intersect except_ tuple_in tuple_in_w_empty fetch_first
    regexp_match regexp_replace order_by_col_from_union boolean_col_expressions nullsordering
    datetime_literals datetime_historic date_historic timestamp_microseconds
    precision_numerics_enotation_small precision_numerics_retains_significant_digits infinity_floats
    unicode_ddl percent_schema_names mod_operator_as_percent_sign supports_bitwise_and supports_bitwise_or
    supports_bitwise_xor supports_bitwise_not server_defaults autocommit isolation_level table_value_constructor
    check_constraint_reflection reflects_pk_names
"""

# skep has no indexes, generated keys or temporary views.
UNSUPPORTED = """
    autoincrement_insert autoincrement_without_sequence index_reflection index_ddl_if_exists
    temporary_views empty_inserts
"""


class Requirements(SuiteRequirements):
    pass


for names, decide in [(SUPPORTED, exclusions.open), (UNSUPPORTED, exclusions.closed)]:
    for name in names.split():
        setattr(Requirements, name, property(lambda _, decide=decide: decide()))
