-- Reads the whole feed of the log on search_path, as a consumer would.
CREATE FUNCTION public.drain(OUT entries bigint, OUT last_bookmark text) LANGUAGE plpgsql AS $$
DECLARE
    bookmarks text[];
BEGIN
    entries := 0;
    LOOP
        bookmarks := ARRAY(SELECT bookmark FROM rowlog.feed(last_bookmark));
        EXIT WHEN bookmarks = '{}';
        entries := entries + cardinality(bookmarks);
        last_bookmark := bookmarks[cardinality(bookmarks)];
    END LOOP;
END $$;
