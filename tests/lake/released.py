"""Compares a released lake's views with the rows that were recorded when it was written."""


def rows(connection, view, columns):
    texts = ", ".join(f'"{column}"::VARCHAR' for column in columns)
    found = connection.sql(f"SELECT {texts} FROM {view} ORDER BY ALL").fetchall()
    return [list(row) for row in found]


def assert_views_hold(connection, recorded):
    for view, expected in recorded.items():
        assert rows(connection, view, expected["columns"]) == expected["rows"] != [], view
