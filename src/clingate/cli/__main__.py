from clingate.cli.app import app

app(prog_name="clingate")
