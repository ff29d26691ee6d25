from cabinet.main import run

run()
