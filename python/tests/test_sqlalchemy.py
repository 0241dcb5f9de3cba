"""The SQLAlchemy dialect, as its users meet it. ../dialect_suite runs SQLAlchemy's own tests."""

import datetime as dt

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import orm


def test_pandas_writes_and_reads(tmp_path):
    engine = sa.create_engine(f"skep:///{tmp_path / 'a.skep'}")
    frame = pd.DataFrame(
        {
            "Select": [0.1, None],
            "unit `price`": ["it's 100%", None],
            "at": pd.to_datetime(["2025-03-01 01:02:03", None]),
        }
    )
    for if_exists in ("fail", "replace"):
        assert frame.to_sql("My Table", engine, if_exists=if_exists) == 2
    frame.to_sql("My Table", engine, if_exists="append", method="multi")
    found = pd.read_sql("My Table", sa.create_engine(engine.url), index_col="index")
    pd.testing.assert_frame_equal(found, pd.concat([frame, frame]), check_names=False, check_dtype=False)


def test_hives_tables_are_reflected():
    engine = sa.create_engine("skep://")
    with engine.begin() as connection:
        connection.exec_driver_sql(
            """CREATE DATABASE d;
            CREATE TABLE d.t (id TINYINT NOT NULL COMMENT 'key', price DECIMAL(9,2) DEFAULT 1, m MAP<STRING, DECIMAL(3,1)>)
              PARTITIONED BY (day DATE);
            INSERT INTO d.t VALUES (1, 2, map('a', 3), '2025-03-01')"""
        )
    table = sa.Table("t", sa.MetaData(), schema="d", autoload_with=engine)
    kinds = [column.type.compile(engine.dialect) for column in table.columns]
    assert kinds == ["TINYINT", "DECIMAL(9,2)", "MAP<STRING,DECIMAL(3,1)>", "DATE"]
    assert (table.c.id.nullable, table.c.id.comment) == (False, "key")
    with engine.connect() as connection:
        assert connection.execute(sa.select(table)).all() == [(1, 2, {"a": 3}, dt.date(2025, 3, 1))]
    assert sa.inspect(engine).get_schema_names() == ["d", "default"]


def test_text_stays_text_in_names_and_literals():
    text = "a\\'${env:HOME}`%:x"
    table = sa.Table(text, sa.MetaData(), sa.Column(text, sa.String))
    with sa.create_engine("skep://").begin() as connection:
        table.create(connection)
        literal = table.insert().values([(text,)]).compile(connection, compile_kwargs={"literal_binds": True})
        connection.exec_driver_sql(str(literal))
        assert connection.execute(sa.select(table)).all() == [(text,)]
        assert sa.inspect(connection).get_table_names() == [text]


def test_the_orm_stores_objects_and_rolls_back():
    class Base(orm.DeclarativeBase):
        pass

    class Hive(Base):
        __tablename__ = "hives"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        name: orm.Mapped[str]

    engine = sa.create_engine("skep://?threads=1")
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all([Hive(id=1, name="east"), Hive(id=2, name="west")])
        session.commit()
        session.get(Hive, 1).name = "north"
        session.flush()
        session.rollback()
        assert session.scalars(sa.select(Hive.name).order_by(Hive.id)).all() == ["east", "west"]
        assert session.scalar(sa.text("SET threads")) == "threads=1"
