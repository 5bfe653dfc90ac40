-- DDL on a type changes the text of its values, as a rewrite of each column that holds any.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA changed_types;
SET search_path = changed_types, public;
CREATE TYPE mood AS ENUM ('ok', 'bad');
CREATE TYPE pair AS (a text, b text);
CREATE TYPE wrapped AS (moods mood[]);
CREATE DOMAIN small AS int;
CREATE TABLE t (id int PRIMARY KEY, m mood, w wrapped, p pair, s small);
SELECT rowlog.enable('t');
INSERT INTO t VALUES (1, 'ok', ROW('{ok}'), '(x,y)', 7);
SELECT now() AS before \gset
DELETE FROM t;
SELECT max(id) AS deletion FROM rowlog \gset

-- These leave every text as it was.
ALTER TYPE mood ADD VALUE 'great';
ALTER TYPE pair RENAME ATTRIBUTE a TO first;
SELECT * FROM rowlog.as_of(NULL::t, :'before');

-- A value that its type no longer takes is named.
ALTER DOMAIN small ADD CONSTRAINT tiny CHECK (VALUE < 5);
SELECT * FROM rowlog.as_of(NULL::t, :'before');
ALTER DOMAIN small DROP CONSTRAINT tiny;

-- The old text would now be read as another value.
ALTER TYPE pair DROP ATTRIBUTE first, ADD ATTRIBUTE c text;
SELECT * FROM rowlog.as_of(NULL::t, :'before');
SELECT * FROM rowlog.as_of(NULL::t, :'before', partial => true);
ALTER TYPE mood RENAME VALUE 'ok' TO 'fine';
ALTER TYPE mood RENAME VALUE 'bad' TO 'ok';
SELECT * FROM rowlog.as_of(NULL::t, :'before', partial => true);
SELECT outcome FROM rowlog.revert(entry => :deletion, on_conflict => 'skip');

DROP SCHEMA changed_types CASCADE;
