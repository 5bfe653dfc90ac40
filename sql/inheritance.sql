-- Inheritance children are logged with their parent, each under its own name.
CREATE SCHEMA heirs;
CREATE SCHEMA heirs_far;
SET search_path = heirs, public;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\set entries 'SELECT rel, operation, pk, data_new FROM rowlog WHERE id > :seen ORDER BY id; SELECT max(id) AS seen FROM rowlog \\gset'
\set seen 0
CREATE TABLE animals (tag text PRIMARY KEY, legs int, chip text);
CREATE TABLE dogs (breed text, PRIMARY KEY (tag)) INHERITS (animals);
CREATE TABLE heirs_far.puppies () INHERITS (dogs);
SELECT rowlog.enable('animals', 'mask=>chip');

-- Later children: created, attached, and logged already with options of their own.
CREATE TABLE heirs_far.cats () INHERITS (animals);
CREATE TABLE birds (LIKE animals INCLUDING ALL, song text);
SELECT rowlog.enable('birds', 'exclude=>song');
ALTER TABLE birds INHERIT animals;
SELECT rel, log, args FROM rowlog.status WHERE logged AND log = 'rowlog'::regclass ORDER BY rel::text;
INSERT INTO animals VALUES ('a', 0, 'secret');
INSERT INTO dogs VALUES ('d', 4, 'secret', 'pug');
INSERT INTO birds VALUES ('b', 2, 'secret', 'secret');
:entries

-- A change through the parent is the child's entry, and is undone there.
SELECT clock_timestamp() AS before \gset
BEGIN;
UPDATE animals SET legs = legs + 1;
SELECT txid_current() AS x \gset
COMMIT;
:entries
SELECT tag, legs FROM rowlog.as_of(NULL::birds, :'before', partial => true);
SELECT tag, legs FROM rowlog.as_of(NULL::animals, :'before', partial => true);
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x) ORDER BY pk;
SELECT tableoid::regclass, tag, legs FROM animals ORDER BY tag;
SELECT max(id) AS seen FROM rowlog \gset

-- A child without a primary key has its parent's key.  Masks follow a rename through the parent.
ALTER TABLE animals RENAME chip TO code;
INSERT INTO heirs_far.puppies VALUES ('p', 4, 'secret', 'pug');
INSERT INTO heirs_far.cats VALUES ('c', 4, 'secret');
:entries
SELECT operation FROM rowlog.history('heirs_far.cats', 'c');

-- The parent's calls do not reach a child's entries, and say so.
SELECT count(*) FROM rowlog.history('animals', 'c');
SELECT rowlog.erase('animals', 'c');
SELECT rowlog.erase_column('animals', 'code') >= 0;
TRUNCATE dogs;
:entries

-- When the last child has gone, as_of on the parent reaches back to that moment.
DROP TABLE dogs, heirs_far.puppies, heirs_far.cats;
ALTER TABLE birds NO INHERIT animals;
SELECT tag FROM rowlog.as_of(NULL::animals, :'before', partial => true);
SELECT tag FROM rowlog.as_of(NULL::animals, clock_timestamp(), partial => true);

-- disable() takes the children too.
ALTER TABLE birds INHERIT animals;
SELECT rowlog.disable('animals');
SELECT count(*) FROM pg_trigger WHERE tgrelid IN ('animals'::regclass, 'birds'::regclass);

SET client_min_messages = warning;
DROP SCHEMA heirs, heirs_far CASCADE;
