-- Deleting a row of t deletes three lines, and a note on one of them.
CREATE TABLE t (LIKE source, PRIMARY KEY (id));
CREATE TABLE lines (id bigint PRIMARY KEY, t_id bigint REFERENCES t ON DELETE CASCADE, product text, price numeric);
CREATE TABLE notes (id bigint PRIMARY KEY, line_id bigint REFERENCES lines ON DELETE CASCADE, body text);
CREATE INDEX ON lines (t_id);
CREATE INDEX ON notes (line_id);
