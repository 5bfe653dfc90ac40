-- Where one pair of an argument ends: as hstore has it, but for a stray comma.
\set VERBOSITY terse
SET client_min_messages = warning;
CREATE SCHEMA argument_quotes;
CREATE TABLE argument_quotes.t (id integer, "a=>""b" integer, "c""" integer, "d,e" integer);

-- A quote opens only at the start of a key or value.
SELECT column_name, present
FROM rowlog_internal.inspect_arguments('argument_quotes.t', ARRAY['mask=>a=>"b,mask=>c", "mask" => "d,e"']) ORDER BY 1;

-- hstore would take these commas for text, and the second pair for part of the first.
SELECT rowlog.enable('argument_quotes.t', 'mask,diff=>id');
SELECT rowlog.enable('argument_quotes.t', 'optional=>,mask=>id');

DROP SCHEMA argument_quotes CASCADE;
