ALTER TABLE rowlog.journal ALTER rel TYPE rowlog.table_ref, ALTER other TYPE rowlog.table_ref;
