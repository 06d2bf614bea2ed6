from trajlake.lake.snapshot import open_snapshot
from trajlake.serve import index


def test_a_request_goes_on_reading_an_index_that_is_renewed(lake, monkeypatch):
    monkeypatch.setattr(index, "_LISTS_BEFORE_RENEWAL", 2)
    runs, snapshot = index.RunIndex(None), open_snapshot(str(lake), 1)
    with runs.connect(snapshot, None) as first:
        first.execute("CREATE TABLE indexed.marker AS SELECT 1")
        with runs.connect(snapshot, None) as second:
            assert ("marker",) not in second.execute("SHOW TABLES").fetchall()
        assert first.execute("SELECT count(*) FROM indexed.runs, marker").fetchall() == [(228,)]
