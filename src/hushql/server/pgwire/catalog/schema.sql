-- The parts of PostgreSQL 15's catalog that clients read, in DuckDB's dialect.
-- contents.py fills the schemas `given` and `own`. `main` stands for pg_catalog, and `standard` for information_schema.
-- No table has a size or statistics: reltuples is -1, which means "not known". UINT32 is sent as an oid, and BLOB as "char".

CREATE SCHEMA given; CREATE SCHEMA own; CREATE SCHEMA standard;
CREATE TABLE given.types (oid INT8, name TEXT, sql_name TEXT, size INT8, category TEXT, array_oid INT8);
CREATE TABLE given.settings (name TEXT, setting TEXT);
CREATE TABLE given.schemas (oid INT8, name TEXT);
CREATE TABLE given.tables (oid INT8, schema TEXT, name TEXT, remark TEXT);
CREATE TABLE given.columns (relid INT8, number INT8, name TEXT, typid INT8, typmod INT8);
CREATE TABLE given.links (relid INT8, own INT8[], target INT8, theirs INT8[]);
CREATE TABLE own.budget (
    name TEXT, epsilon DOUBLE, spent DOUBLE, remaining DOUBLE, delta DOUBLE, delta_spent DOUBLE, renews TEXT,
    renews_at TIMESTAMP, lifetime DOUBLE, lifetime_spent DOUBLE, query_epsilon DOUBLE);

-- The session

CREATE MACRO current_setting(wanted, may_lack := false) AS coalesce(
    (SELECT s_.setting FROM given.settings s_ WHERE s_.name = lower(wanted)),
    CASE WHEN NOT may_lack THEN error('there is no setting ' || wanted) END);
CREATE MACRO set_config(name, value, is_local) AS value::TEXT;
CREATE MACRO own_user() AS (SELECT setting FROM given.settings WHERE name = 'session_authorization');
CREATE MACRO own_current_user() AS own_user();
CREATE MACRO own_session_user() AS own_user();
CREATE MACRO own_current_role() AS own_user();
CREATE MACRO own_current_database() AS 'hushql';
CREATE MACRO own_current_catalog() AS 'hushql';
CREATE MACRO own_version() AS 'PostgreSQL ' || current_setting('server_version');
CREATE VIEW given.path AS SELECT list_filter(
    list_transform(string_split(setting, ','), lambda x: trim(x, ' "')),
    lambda x: list_contains(known, x) OR x = 'public') AS schemas
FROM given.settings, (SELECT list(name) AS known FROM given.schemas) WHERE name = 'search_path';
CREATE MACRO own_current_schema() AS (SELECT schemas[1] FROM given.path);
CREATE MACRO current_schemas(implicit) AS
    CASE WHEN implicit THEN ['pg_catalog'] ELSE [] END || (SELECT schemas FROM given.path);
CREATE MACRO pg_backend_pid() AS 0;
CREATE MACRO txid_current() AS 0;
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_advisory_unlock_all() AS '';
CREATE MACRO pg_encoding_to_char(code) AS 'UTF8';
CREATE MACRO pg_client_encoding() AS 'UTF8';
CREATE MACRO pg_get_userbyid(id) AS 'hushql';
CREATE VIEW pg_settings AS SELECT *, NULL::TEXT AS unit, 'user' AS context, 'string' AS vartype FROM given.settings;
CREATE VIEW pg_database AS SELECT 16384 AS oid, 'hushql' AS datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider,
    false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 1663 AS dattablespace, 'C' AS datcollate,
    'C' AS datctype, NULL::TEXT AS daticulocale, NULL::TEXT[] AS datacl;
CREATE VIEW pg_tablespace AS SELECT 1663 AS oid, 'pg_default' AS spcname, 10 AS spcowner;
CREATE VIEW pg_roles AS SELECT 16385 AS oid, own_user() AS rolname, false AS rolsuper, true AS rolinherit,
    false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit,
    NULL::TIMESTAMP AS rolvaliduntil, false AS rolbypassrls;
CREATE VIEW pg_user AS SELECT rolname AS usename, oid AS usesysid, false AS usesuper, false AS usecreatedb FROM pg_roles;

-- Schemas, tables, columns, types and links

CREATE VIEW pg_namespace AS SELECT oid, name AS nspname, 10 AS nspowner, NULL::TEXT[] AS nspacl FROM (
    FROM given.schemas UNION ALL VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema'));
-- JDBC finds a foreign key only together with the index that it points to.
CREATE VIEW given.relations AS SELECT oid, schema, name, 'r' AS kind FROM given.tables
UNION ALL SELECT oid + 2147483648, schema, name || '_key', 'i' FROM given.tables
WHERE oid IN (SELECT target FROM given.links);
CREATE VIEW pg_class AS SELECT t.oid, t.name AS relname, n.oid AS relnamespace, 0 AS reltype, 0 AS reloftype,
    10 AS relowner, 0 AS relam, 0 AS relfilenode, 0 AS reltablespace, 0 AS relpages, -1::DOUBLE AS reltuples,
    0 AS relallvisible, 0 AS reltoastrelid, false AS relhasindex, false AS relisshared, 'p' AS relpersistence,
    kind AS relkind, (SELECT count(*) FROM given.columns WHERE relid = t.oid) AS relnatts, 0 AS relchecks,
    false AS relhasrules, EXISTS (FROM given.links WHERE t.oid IN (relid, target)) AS relhastriggers,
    false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated,
    'd' AS relreplident, false AS relispartition, NULL::TEXT[] AS relacl, NULL::TEXT[] AS reloptions,
    NULL::TEXT AS relpartbound
FROM given.relations t JOIN pg_namespace n ON n.nspname = t.schema;
CREATE VIEW pg_type AS SELECT oid, name AS typname, 11 AS typnamespace, 10 AS typowner, size AS typlen,
    size > 0 AS typbyval, 'b' AS typtype, category AS typcategory, true AS typisdefined, ','::BLOB AS typdelim,
    0 AS typrelid, element AS typelem, array_oid AS typarray, if(element = 0, name || 'in', 'array_in') AS typinput,
    if(element = 0, name || 'recv', 'array_recv') AS typreceive, if(size > 0, 'p', 'x') AS typstorage,
    false AS typnotnull, 0 AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0 AS typcollation, NULL::TEXT AS typdefault,
    NULL::TEXT[] AS typacl, sql_name
FROM (SELECT *, 0 AS element FROM given.types
    UNION ALL SELECT array_oid, '_' || name, sql_name || '[]', -1, 'A', 0, oid FROM given.types);
CREATE VIEW pg_attribute AS SELECT relid AS attrelid, c.name AS attname, typid::UINT32 AS atttypid, -1 AS attstattarget,
    size AS attlen, number AS attnum, 0 AS attndims, typmod AS atttypmod, if(size > 0, 'p', 'x') AS attstorage,
    '' AS attcompression, false AS attnotnull, false AS atthasdef, '' AS attidentity, '' AS attgenerated,
    false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0 AS attcollation, NULL::TEXT[] AS attacl,
    NULL::TEXT[] AS attoptions, NULL::TEXT[] AS attfdwoptions
FROM given.columns c JOIN given.types t ON t.oid = typid;
CREATE VIEW pg_constraint AS SELECT relid + 1073741824 AS oid, name || '_belongs_to' AS conname, 2200 AS connamespace,
    'f' AS contype, false AS condeferrable, false AS condeferred, true AS convalidated, relid AS conrelid,
    0 AS contypid, target + 2147483648 AS conindid, 0 AS conparentid, target AS confrelid,
    'a' AS confupdtype, 'a' AS confdeltype,
    's' AS confmatchtype, true AS conislocal, false AS connoinherit, own AS conkey, theirs AS confkey,
    NULL::TEXT AS conbin
FROM given.links JOIN given.tables ON oid = relid;
CREATE VIEW pg_description AS SELECT oid AS objoid, 1259 AS classoid, 0 AS objsubid, remark AS description
FROM given.tables;
CREATE VIEW pg_tables AS SELECT schema AS schemaname, name AS tablename, 'hushql' AS tableowner,
    NULL::TEXT AS tablespace, false AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM given.tables;

CREATE MACRO quote_ident(name) AS
    CASE WHEN regexp_full_match(name, '[a-z_][a-z0-9_]*') THEN name ELSE '"' || replace(name, '"', '""') || '"' END;
CREATE VIEW given.classes AS SELECT oid, schema, name, list_contains(schemas, schema) AS is_visible,
    if(is_visible, '', quote_ident(schema) || '.') || quote_ident(name) AS written
FROM given.path, (SELECT oid, schema, name FROM given.tables UNION ALL VALUES (1259, 'pg_catalog', 'pg_class'),
    (1247, 'pg_catalog', 'pg_type'), (1255, 'pg_catalog', 'pg_proc'), (2606, 'pg_catalog', 'pg_constraint'),
    (2615, 'pg_catalog', 'pg_namespace'));
CREATE MACRO own_regclass(x) AS coalesce(try_cast(x AS INT8), (SELECT min(c_.oid) FROM given.classes c_
    WHERE lower(replace(x::TEXT, '"', '')) IN
        (lower(c_.schema || '.' || c_.name), if(c_.is_visible OR c_.oid < 16384, lower(c_.name), NULL))));
CREATE MACRO own_regclass_name(x) AS (SELECT c_.written FROM given.classes c_ WHERE c_.oid = x);
CREATE MACRO own_regtype(x) AS coalesce(
    try_cast(x AS INT8), (SELECT min(t_.oid) FROM pg_type t_ WHERE lower(x::TEXT) IN (t_.typname, t_.sql_name)));
CREATE MACRO own_regtype_name(x) AS (SELECT t_.sql_name FROM pg_type t_ WHERE t_.oid = x);
CREATE MACRO own_regnamespace(x) AS coalesce(
    try_cast(x AS INT8), (SELECT n_.oid FROM pg_namespace n_ WHERE n_.nspname = x::TEXT));
CREATE MACRO own_regnamespace_name(x) AS (SELECT n_.nspname FROM pg_namespace n_ WHERE n_.oid = x);
CREATE MACRO to_regclass(x) AS own_regclass_name(own_regclass(x));
CREATE MACRO to_regtype(x) AS own_regtype(x);
CREATE MACRO format_type(id, modifier) AS own_regtype_name(id::INT8) || CASE WHEN modifier::INT8 >= 4
    THEN '(' || ((modifier::INT8 - 4) >> 16) || ',' || ((modifier::INT8 - 4) & 65535) || ')' ELSE '' END;
CREATE MACRO pg_table_is_visible(id) AS id IN (SELECT c_.oid FROM given.classes c_ WHERE c_.is_visible);
CREATE MACRO pg_type_is_visible(id) AS true;
CREATE MACRO pg_function_is_visible(id) AS true;
CREATE MACRO pg_collation_is_visible(id) AS true;
CREATE MACRO obj_description(id, class := NULL) AS (SELECT t_.remark FROM given.tables t_ WHERE t_.oid = id);
CREATE VIEW given.link_columns AS SELECT k.oid, conname, conrelid, confrelid, place, a.name AS own, b.name AS theirs
FROM (SELECT *, generate_subscripts(conkey, 1) AS place FROM pg_constraint) k
JOIN given.columns a ON (a.relid, a.number) = (conrelid, conkey[place])
JOIN given.columns b ON (b.relid, b.number) = (confrelid, confkey[place]);
CREATE VIEW given.link_texts AS SELECT l.oid, 'FOREIGN KEY (' || string_agg(quote_ident(own), ', ' ORDER BY place)
    || ') REFERENCES ' || written || '(' || string_agg(quote_ident(theirs), ', ' ORDER BY place) || ')' AS written
FROM given.link_columns l JOIN given.classes c ON c.oid = confrelid GROUP BY l.oid, c.written;
CREATE MACRO pg_get_constraintdef(id, pretty := true) AS (SELECT l_.written FROM given.link_texts l_ WHERE l_.oid = id);
CREATE MACRO pg_partition_ancestors(id) AS TABLE SELECT id AS relid, 0 AS depth WHERE false;
CREATE MACRO may_read(privilege) AS upper(privilege) SIMILAR TO '.*(SELECT|USAGE|CONNECT).*';
CREATE MACRO has_table_privilege(x, privilege) AS may_read(privilege), (who, x, privilege) AS may_read(privilege);
CREATE MACRO has_schema_privilege(x, privilege) AS may_read(privilege), (who, x, privilege) AS may_read(privilege);
CREATE MACRO has_database_privilege(x, privilege) AS may_read(privilege), (who, x, privilege) AS may_read(privilege);
CREATE MACRO has_any_column_privilege(x, privilege) AS may_read(privilege), (who, x, privilege) AS may_read(privilege);
CREATE MACRO array_upper(list, dimension := 1) AS nullif(len(list), 0);

-- What hushql has none of

CREATE MACRO col_description(id, number) AS NULL::TEXT;
CREATE MACRO shobj_description(id, class) AS NULL::TEXT;
CREATE MACRO pg_get_expr(tree, id, pretty := true) AS NULL::TEXT;
CREATE MACRO pg_get_indexdef(id, number := 0, pretty := true) AS NULL::TEXT;
CREATE MACRO pg_get_viewdef(id, pretty := true) AS NULL::TEXT;
CREATE MACRO pg_get_triggerdef(id, pretty := true) AS NULL::TEXT;
CREATE MACRO pg_get_partkeydef(id) AS NULL::TEXT;
CREATE MACRO pg_get_serial_sequence(name, field) AS NULL::TEXT;
CREATE MACRO pg_get_statisticsobjdef_columns(id) AS NULL::TEXT;
CREATE MACRO pg_get_function_result(id) AS NULL::TEXT;
CREATE MACRO pg_get_function_arguments(id) AS NULL::TEXT;
CREATE MACRO pg_relation_is_publishable(id) AS false;
CREATE MACRO pg_table_size(id) AS NULL::INT8;
CREATE MACRO pg_relation_size(id) AS NULL::INT8;
CREATE MACRO pg_total_relation_size(id) AS NULL::INT8;
CREATE MACRO pg_database_size(id) AS NULL::INT8;
CREATE MACRO pg_size_pretty(size) AS NULL::TEXT;
CREATE MACRO pg_get_keywords() AS TABLE SELECT unnest(['ilike', 'limit', 'offset', 'pivot', 'qualify']) AS word;
CREATE TABLE pg_am (oid INT8, amname TEXT, amtype TEXT);
CREATE TABLE pg_attrdef (oid INT8, adrelid INT8, adnum INT8, adbin TEXT);
CREATE TABLE pg_auth_members (roleid INT8, member INT8, grantor INT8, admin_option BOOL);
CREATE TABLE pg_collation (oid INT8, collname TEXT, collnamespace INT8);
CREATE TABLE pg_cursors (name TEXT, statement TEXT);
CREATE TABLE pg_depend (classid INT8, objid INT8, objsubid INT8, refclassid INT8, refobjid INT8, refobjsubid INT8,
    deptype TEXT);
CREATE TABLE pg_enum (oid INT8, enumtypid INT8, enumsortorder DOUBLE, enumlabel TEXT);
CREATE TABLE pg_extension (oid INT8, extname TEXT, extnamespace INT8, extversion TEXT);
CREATE TABLE pg_foreign_table (ftrelid INT8, ftserver INT8, ftoptions TEXT[]);
CREATE TABLE pg_index (indexrelid INT8, indrelid INT8, indnatts INT8, indnkeyatts INT8, indisunique BOOL,
    indnullsnotdistinct BOOL, indisprimary BOOL, indisexclusion BOOL, indimmediate BOOL, indisclustered BOOL,
    indisvalid BOOL, indisreplident BOOL, indkey INT8[], indcollation INT8[], indclass INT8[], indoption INT8[],
    indexprs TEXT, indpred TEXT);
CREATE TABLE pg_indexes (schemaname TEXT, tablename TEXT, indexname TEXT, tablespace TEXT, indexdef TEXT);
CREATE TABLE pg_inherits (inhrelid INT8, inhparent INT8, inhseqno INT8, inhdetachpending BOOL);
CREATE TABLE pg_matviews (schemaname TEXT, matviewname TEXT, matviewowner TEXT, definition TEXT);
CREATE TABLE pg_opclass (oid INT8, opcname TEXT, opcmethod INT8, opcdefault BOOL);
CREATE TABLE pg_partitioned_table (partrelid INT8, partstrat TEXT, partattrs INT8[]);
CREATE TABLE pg_policy (oid INT8, polname TEXT, polrelid INT8, polcmd TEXT, polpermissive BOOL, polroles INT8[],
    polqual TEXT, polwithcheck TEXT);
CREATE TABLE pg_proc (oid INT8, proname TEXT, pronamespace INT8, proowner INT8, prokind TEXT, prorettype INT8,
    proretset BOOL, proargtypes INT8[], proallargtypes INT8[], proargmodes TEXT[], proargnames TEXT[]);
CREATE TABLE pg_publication (oid INT8, pubname TEXT, puballtables BOOL);
CREATE TABLE pg_publication_namespace (oid INT8, pnpubid INT8, pnnspid INT8);
CREATE TABLE pg_publication_rel (oid INT8, prpubid INT8, prrelid INT8, prqual TEXT, prattrs INT8[]);
CREATE TABLE pg_range (rngtypid INT8, rngsubtype INT8, rngmultitypid INT8);
CREATE TABLE pg_rewrite (oid INT8, rulename TEXT, ev_class INT8, ev_enabled TEXT);
CREATE TABLE pg_sequence (seqrelid INT8, seqtypid INT8, seqstart INT8, seqincrement INT8, seqmax INT8, seqmin INT8,
    seqcache INT8, seqcycle BOOL);
CREATE TABLE pg_shdescription (objoid INT8, classoid INT8, description TEXT);
CREATE TABLE pg_stat_user_tables (relid INT8, schemaname TEXT, relname TEXT, n_live_tup INT8, n_dead_tup INT8);
CREATE TABLE pg_statistic_ext (oid INT8, stxrelid INT8, stxname TEXT, stxnamespace INT8, stxstattarget INT8,
    stxkeys INT8[], stxkind TEXT[]);
CREATE TABLE pg_stats (schemaname TEXT, tablename TEXT, attname TEXT, null_frac DOUBLE, avg_width INT8,
    n_distinct DOUBLE, most_common_vals TEXT[], most_common_freqs DOUBLE[], histogram_bounds TEXT[]);
CREATE TABLE pg_trigger (oid INT8, tgrelid INT8, tgparentid INT8, tgname TEXT, tgenabled TEXT, tgisinternal BOOL,
    tgconstraint INT8);
CREATE TABLE pg_views (schemaname TEXT, viewname TEXT, viewowner TEXT, definition TEXT);

-- information_schema

CREATE VIEW standard.schemata AS SELECT 'hushql' AS catalog_name, nspname AS schema_name, 'hushql' AS schema_owner
FROM pg_namespace;
CREATE VIEW standard.tables AS SELECT 'hushql' AS table_catalog, schema AS table_schema, name AS table_name,
    'BASE TABLE' AS table_type, 'NO' AS is_insertable_into, 'NO' AS is_typed
FROM given.tables;
CREATE VIEW standard.columns AS SELECT 'hushql' AS table_catalog, schema AS table_schema, t.name AS table_name,
    c.name AS column_name, number AS ordinal_position, NULL::TEXT AS column_default, 'YES' AS is_nullable,
    sql_name AS data_type, NULL::INT8 AS character_maximum_length, NULL::INT8 AS character_octet_length,
    CASE WHEN typmod > 0 THEN (typmod - 4) >> 16 WHEN typid = 20 THEN 64 WHEN typid = 701 THEN 53 END
        AS numeric_precision,
    CASE WHEN typid = 1700 THEN 10 WHEN category = 'N' THEN 2 END AS numeric_precision_radix,
    CASE WHEN typmod > 0 THEN (typmod - 4) & 65535 WHEN typid = 20 THEN 0 END AS numeric_scale,
    CASE WHEN typid = 1082 THEN 0 WHEN category = 'D' THEN 6 END AS datetime_precision, NULL::TEXT AS collation_name,
    NULL::TEXT AS domain_name, 'hushql' AS udt_catalog, 'pg_catalog' AS udt_schema, y.name AS udt_name,
    'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable
FROM given.columns c JOIN given.tables t ON t.oid = relid JOIN given.types y ON y.oid = typid
ORDER BY table_schema, table_name, ordinal_position;
CREATE VIEW standard.table_constraints AS SELECT 'hushql' AS constraint_catalog, schema AS constraint_schema,
    conname AS constraint_name, 'hushql' AS table_catalog, schema AS table_schema, name AS table_name,
    'FOREIGN KEY' AS constraint_type, 'NO' AS is_deferrable, 'NO' AS initially_deferred
FROM pg_constraint JOIN given.tables t ON t.oid = conrelid;
CREATE VIEW standard.key_column_usage AS SELECT 'hushql' AS constraint_catalog, schema AS constraint_schema,
    conname AS constraint_name, 'hushql' AS table_catalog, schema AS table_schema, name AS table_name,
    own AS column_name, place AS ordinal_position, place AS position_in_unique_constraint
FROM given.link_columns JOIN given.tables t ON t.oid = conrelid;
CREATE VIEW standard.constraint_column_usage AS SELECT 'hushql' AS table_catalog, schema AS table_schema,
    name AS table_name, theirs AS column_name, 'hushql' AS constraint_catalog, schema AS constraint_schema,
    conname AS constraint_name
FROM given.link_columns JOIN given.tables t ON t.oid = confrelid;
CREATE TABLE standard.referential_constraints (constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT,
    unique_constraint_catalog TEXT, unique_constraint_schema TEXT, unique_constraint_name TEXT, match_option TEXT,
    update_rule TEXT, delete_rule TEXT);
CREATE TABLE standard.views (table_catalog TEXT, table_schema TEXT, table_name TEXT, view_definition TEXT);
CREATE TABLE standard.routines (routine_catalog TEXT, routine_schema TEXT, routine_name TEXT, routine_type TEXT);
CREATE TABLE standard.sequences (sequence_catalog TEXT, sequence_schema TEXT, sequence_name TEXT);
