"""Alembic's entry point. `Database.migrate` supplies the connection and its transaction."""

from alembic import context

from cabinet.shared.storage.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
context.run_migrations()
