from alembic import command

from cabinet.shared.storage.database import Database, migrations


def test_the_migrations_build_exactly_the_schema_that_the_code_uses(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/test.db")
    database.migrate()
    database.migrate()
    with database.engine.connect() as connection:
        assert command.check(migrations(connection)) is None
