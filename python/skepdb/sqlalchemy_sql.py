"""How SQLAlchemy's statements, names and types are spelt in HiveQL."""

from __future__ import annotations

import json
from typing import Any

from sqlalchemy import exc, types
from sqlalchemy.sql import compiler

import skepdb

# What a Numeric without a precision is stored as. SQL's own default has no places at all.
WIDE_DECIMAL = "DECIMAL(38,10)"
LONGEST_VARCHAR = 65535

# skep keeps names in lower case. This property of a table has its own, its columns' and its constraints' as they were given.
SPELLINGS = "sqlalchemy.names"

# For a statement that has nothing to do in skep.
NOTHING = "SELECT 1 LIMIT 0"


class SkepPreparer(compiler.IdentifierPreparer):
    def __init__(self, dialect: Any, **options: Any) -> None:
        super().__init__(dialect, initial_quote="`", escape_quote="`", **options)

    def _requires_quotes(self, value: str) -> bool:
        return skepdb.quote_name(value) != value

    def _escape_identifier(self, value: str) -> str:
        # A variable is filled in even between backticks.
        return super()._escape_identifier(value).replace("${", "$\\{")


class SkepTypeCompiler(compiler.GenericTypeCompiler):
    def visit_TINYINT(self, type_: Any, **options: Any) -> str:
        return "TINYINT"

    def visit_FLOAT(self, type_: Any, **options: Any) -> str:
        """Python's floats have 53 bits, and skep's FLOAT has 24."""
        return "FLOAT" if type_.precision is not None and type_.precision <= 24 else "DOUBLE"

    def visit_NUMERIC(self, type_: Any, **options: Any) -> str:
        return WIDE_DECIMAL if type_.precision is None else f"DECIMAL({type_.precision},{type_.scale or 0})"

    def visit_VARCHAR(self, type_: Any, **options: Any) -> str:
        return f"VARCHAR({type_.length})" if 0 < (type_.length or 0) <= LONGEST_VARCHAR else "STRING"

    def visit_CHAR(self, type_: Any, **options: Any) -> str:
        return f"CHAR({type_.length or 1})"

    def visit_TEXT(self, type_: Any, **options: Any) -> str:
        return "STRING"

    def visit_BLOB(self, type_: Any, **options: Any) -> str:
        return "BINARY"

    def visit_TIMESTAMP(self, type_: Any, **options: Any) -> str:
        return "TIMESTAMP"

    def visit_ARRAY(self, type_: Any, **options: Any) -> str:
        depth = type_.dimensions or 1
        return f"{'ARRAY<' * depth}{self.process(type_.item_type, **options)}{'>' * depth}"

    visit_DECIMAL = visit_NUMERIC
    visit_NVARCHAR = visit_VARCHAR
    visit_NCHAR = visit_CHAR
    visit_CLOB = visit_NCLOB = visit_TIME = visit_JSON = visit_TEXT
    visit_BINARY = visit_VARBINARY = visit_BLOB
    visit_DATETIME = visit_TIMESTAMP


class SkepCompiler(compiler.SQLCompiler):
    def render_literal_value(self, value: Any, type_: types.TypeEngine[Any]) -> str:
        # In HiveQL a backslash in a string is an escape.
        if isinstance(value, str) and isinstance(type_, types.String):
            return skepdb.quote_string(value)
        return super().render_literal_value(value, type_)

    def limit_clause(self, select: Any, **options: Any) -> str:
        clauses = [("\n LIMIT", select._limit_clause), (" OFFSET", select._offset_clause)]
        return "".join(f"{word} {self.process(count, **options)}" for word, count in clauses if count is not None)

    def for_update_clause(self, select: Any, **options: Any) -> str:
        return ""

    def visit_empty_set_expr(self, element_types: Any, **options: Any) -> str:
        return f"SELECT {', '.join('NULL' for _ in element_types or [None])} WHERE false"

    def visit_floordiv_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"floor({self.process(binary.left, **options)} / {self.process(binary.right, **options)})"

    def visit_truediv_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"{self.process(binary.left, **options)} / {self.process(binary.right, **options)}"

    def visit_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._generate_generic_binary(binary, " RLIKE ", **options)

    def visit_not_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._generate_generic_binary(binary, " NOT RLIKE ", **options)

    def visit_regexp_replace_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"regexp_replace({self.process(binary.left, **options)}, {self.process(binary.right, **options)})"

    def visit_now_func(self, function: Any, **options: Any) -> str:
        return "current_timestamp"

    def visit_char_length_func(self, function: Any, **options: Any) -> str:
        return f"length{self.function_argspec(function, **options)}"

    def visit_aggregate_strings_func(self, fn: Any, **options: Any) -> str:
        text, separator = (self.process(argument, **options) for argument in list(fn.clauses)[:2])
        return f"string_agg({text}, {separator})"

    def visit_try_cast(self, element: Any, **options: Any) -> str:
        return f"TRY_CAST({self.process(element.clause, **options)} AS {self.process(element.typeclause, **options)})"


class SkepDDLCompiler(compiler.DDLCompiler):
    def get_column_specification(self, column: Any, **options: Any) -> str:
        specification: str = super().get_column_specification(column, **options)
        if column.comment is None:
            return specification
        return f"{specification} COMMENT {skepdb.quote_string(column.comment)}"

    def post_create_table(self, table: Any) -> str:
        clauses = "" if table.comment is None else f" COMMENT {skepdb.quote_string(table.comment)}"
        constraints = table.constraints.union(*(column.constraints for column in table.columns))
        names = [table.name, *(column.name for column in table.columns)]
        names += sorted(constraint.name for constraint in constraints if isinstance(constraint.name, str))
        if any(name != name.lower() for name in names):
            clauses += f" TBLPROPERTIES ('{SPELLINGS}' = {skepdb.quote_string(json.dumps(names))})"
        return clauses

    def visit_set_table_comment(self, create: Any, **options: Any) -> str:
        comment = skepdb.quote_string(create.element.comment)
        return f"ALTER TABLE {self.preparer.format_table(create.element)} SET TBLPROPERTIES ('comment' = {comment})"

    def visit_drop_table_comment(self, drop: Any, **options: Any) -> str:
        return f"ALTER TABLE {self.preparer.format_table(drop.element)} UNSET TBLPROPERTIES IF EXISTS ('comment')"

    def visit_create_index(self, create: Any, *arguments: Any, **options: Any) -> str:
        """skep has no indexes. pandas asks for one with every `to_sql`, so that is no error."""
        if create.element.unique:
            raise exc.CompileError("skep has no indexes, so it cannot keep one unique")
        return NOTHING

    def visit_drop_index(self, drop: Any, **options: Any) -> str:
        return NOTHING
