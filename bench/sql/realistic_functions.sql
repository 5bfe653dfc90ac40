-- English text: words drawn, at their natural frequency, from the server's descriptions of its settings.
CREATE TABLE words AS
SELECT row_number() OVER (ORDER BY name, position)::integer AS n, word
FROM pg_settings,
     regexp_split_to_table(concat_ws(' ', short_desc, extra_desc), ' +') WITH ORDINALITY split (word, position)
WHERE name NOT LIKE '%.%';
ALTER TABLE words ADD PRIMARY KEY (n);

SELECT format($f$
    CREATE FUNCTION prose(length float8) RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
        RETURN (SELECT string_agg((SELECT word FROM words WHERE n = drawn), ' ')
                FROM (SELECT 1 + floor(random() * %s)::integer AS drawn FROM generate_series(0, length::integer)) draws);
    END $$$f$, count(*))
FROM words \gexec

-- A name that can be pronounced, of one to four syllables.
CREATE FUNCTION some_name() RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(substr('bcdfghjklmnprstvwz', 1 + floor(random() * 18)::integer, 1)
                      || substr('aeiou', 1 + floor(random() * 5)::integer, 1)
                      || substr('lnrs', 1 + floor(random() * 12)::integer, 1), '')
    FROM generate_series(0, floor(random() * 4)::integer)
$$;
