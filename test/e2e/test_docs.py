"""The manual lists what the source has."""

import re

from support.installation import CHECKOUT
from support.pipeline import SQLSTATES


def page(name):
    return (CHECKOUT / name).read_text()


def test_troubleshooting_has_every_code_with_its_sqlstate():
    listed = re.findall(r"^\| `([a-z-]+)` \| (\w{5}) \|", page("docs/troubleshooting.md"), re.M)
    assert dict(listed) == SQLSTATES


def test_reference_has_every_setting(database):
    settings = database.query("SELECT name FROM pg_settings WHERE name ~ '^sqlcapture[.]'")
    listed = re.findall(r"^\| `(sqlcapture\.\w+)` \|", page("docs/reference.md"), re.M)
    assert sorted(listed) == sorted(name for name, in settings)


def test_reference_has_every_public_view_and_column(database):
    columns = database.query("""
        SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = 'sqlcapture'
          AND has_table_privilege('public', table_schema || '.' || table_name, 'SELECT')""")
    names = {name for column in columns for name in column}
    assert "status" in names
    assert {name for name in names if f"`{name}`" not in page("docs/reference.md")} == set()


def test_links_lead_to_files():
    for source in [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", source.read_text()):
            assert (source.parent / target).exists(), f"{source.name} links to {target}"
