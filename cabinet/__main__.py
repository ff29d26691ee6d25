from cabinet.cli.main import run

run()
