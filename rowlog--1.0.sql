\echo Use "CREATE EXTENSION rowlog CASCADE" to load this file. \quit

CREATE TYPE rowlog.enum_tg_op AS ENUM ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE');
