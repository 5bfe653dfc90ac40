-- Two incidents in a film rental's schema, each undone with one call.
\set SHOW_CONTEXT never
CREATE SCHEMA revert_incident;
SET search_path = revert_incident, public;
SET client_min_messages = error;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE TYPE rating AS ENUM ('G', 'R');
CREATE DOMAIN year AS int CHECK (VALUE > 1900);
CREATE TABLE film (film_id serial PRIMARY KEY, title text NOT NULL, description text, released year DEFAULT 2006,
                   rate numeric(4, 2) NOT NULL, rating rating DEFAULT 'G', features text[] DEFAULT '{Trailers}',
                   fulltext tsvector NOT NULL, last_update timestamptz NOT NULL DEFAULT now());
CREATE TABLE customer (customer_id serial PRIMARY KEY, email text UNIQUE, credit int, updated_at timestamptz);
CREATE TABLE favourite (customer_id int REFERENCES customer ON DELETE CASCADE, film_id int REFERENCES film,
                        last_update timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (customer_id, film_id));
CREATE TABLE rental (rental_id serial PRIMARY KEY, customer_id int NOT NULL REFERENCES customer ON DELETE RESTRICT,
                     film_id int REFERENCES film, last_update timestamptz NOT NULL DEFAULT now());
CREATE TABLE payment (payment_id serial, paid date, rental_id int NOT NULL REFERENCES rental ON DELETE CASCADE,
                      amount numeric(5, 2), PRIMARY KEY (paid, payment_id)) PARTITION BY RANGE (paid);
CREATE TABLE payment_1 PARTITION OF payment FOR VALUES FROM ('2022-01-01') TO ('2022-02-01');
CREATE TABLE payment_2 PARTITION OF payment DEFAULT;
CREATE FUNCTION last_updated() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.last_update = now(); RETURN NEW; END';
CREATE TRIGGER last_updated BEFORE UPDATE ON film FOR EACH ROW EXECUTE FUNCTION last_updated();
CREATE TRIGGER last_updated BEFORE UPDATE ON rental FOR EACH ROW EXECUTE FUNCTION last_updated();
CREATE TRIGGER fulltext BEFORE INSERT OR UPDATE ON film FOR EACH ROW
    EXECUTE FUNCTION tsvector_update_trigger(fulltext, 'pg_catalog.english', title, description);
INSERT INTO film (title, rate) SELECT 'film ' || g, g % 5 + 0.99 FROM generate_series(1, 300) g;
INSERT INTO customer (email, credit, updated_at) SELECT g || '@example.com', g, now() FROM generate_series(1, 30) g;
INSERT INTO favourite SELECT c, c + f FROM generate_series(1, 30) c, generate_series(1, 2) f;
INSERT INTO rental (customer_id, film_id) SELECT g % 30 + 1, g FROM generate_series(1, 90) g;
INSERT INTO payment (paid, rental_id, amount) SELECT '2022-01-01'::date + g, g % 90 + 1, 1 FROM generate_series(1, 180) g;
SELECT rowlog.enable_schema('revert_incident');
CREATE TEMP TABLE good_film AS TABLE film;

-- A deploy corrupts a column in three transactions.  People edit others, between and after.
\set deploy 'SET application_name = ''shop-v2'';'
\set people 'SET application_name = ''admin'';'
:deploy
UPDATE film SET rating = 'R' WHERE film_id = 1;
SELECT clock_timestamp() AS began \gset
UPDATE film SET rate = rate * 2, title = upper(title) WHERE film_id <= 200;
UPDATE customer SET credit = 0, updated_at = now();
:people
UPDATE film SET description = 'a drama' WHERE film_id % 3 = 0;
UPDATE customer SET email = 'new.' || email, updated_at = now() WHERE customer_id % 2 = 0;
:deploy
UPDATE film SET rate = rate * 2 WHERE film_id > 100;
UPDATE customer SET credit = -1, updated_at = now() WHERE customer_id > 10;
:people
UPDATE film SET features = '{}' WHERE film_id % 5 = 0;
SELECT ARRAY(SELECT id FROM rowlog WHERE application_name = 'shop-v2' AND changed_at >= :'began') AS bad \gset

-- The triggers' columns are no conflict.  The one that the application sets is, until it is named.
SELECT count(*) FROM rowlog.revert(entries => :'bad');
SELECT outcome, count(*) FROM rowlog.revert(entries => :'bad', columns => '{rate, credit}', dry_run => true) GROUP BY 1;
SELECT outcome, count(*) FROM rowlog.revert(entries => :'bad', ignore => '{updated_at}') GROUP BY 1;
SELECT count(*) FILTER (WHERE (f.rate, f.title) = (g.rate, g.title)) AS restored,
       count(*) FILTER (WHERE f.fulltext @@ 'drama') AS described,
       count(*) FILTER (WHERE f.features = '{}') AS edited, count(*) FILTER (WHERE f.rating = 'R') AS earlier
FROM film f JOIN good_film g USING (film_id);
SELECT count(*) FILTER (WHERE credit = customer_id), count(*) FILTER (WHERE email LIKE 'new.%') FROM customer;
-- Each of revert's entries names the one that it undid.
SELECT count(*), count(DISTINCT undone.id) FILTER (WHERE (undone.rel, undone.pk) = (r.rel, r.pk))
FROM rowlog r LEFT JOIN rowlog undone ON undone.id = (r.meta ->> 'reverts')::bigint WHERE r.op_type = 'REVERT';

-- One customer out of a purge returns with all children.
CREATE TEMP VIEW customer_7 AS
SELECT c::text FROM customer c WHERE customer_id = 7 UNION ALL
SELECT f::text FROM favourite f WHERE customer_id = 7 UNION ALL
SELECT r::text FROM rental r WHERE customer_id = 7 UNION ALL
SELECT p::text FROM payment p JOIN rental USING (rental_id) WHERE customer_id = 7;
CREATE TEMP TABLE good_customer AS TABLE customer_7;
BEGIN; DELETE FROM rental; DELETE FROM customer; SELECT txid_current() AS purge \gset
COMMIT;
SELECT rel, outcome, count(*) FROM rowlog.revert(entries => ARRAY(
    SELECT id FROM rowlog.history_tree('customer', 7, 2) WHERE transaction_id = :purge))
GROUP BY 1, 2 ORDER BY 1;
(TABLE good_customer EXCEPT TABLE customer_7) UNION ALL (TABLE customer_7 EXCEPT TABLE good_customer);
SELECT (SELECT count(*) FROM customer), (SELECT count(*) FROM payment);

DROP SCHEMA revert_incident CASCADE;
