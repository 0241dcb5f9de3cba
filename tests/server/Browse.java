import java.sql.*;
import java.util.*;

/** Does what a JDBC tool does, and prints what it sees. The arguments are a URL and a password. */
public class Browse {
    static final String ENDLESS = "SELECT count(*) FROM range(1000000000000) r(n) WHERE hash(n) = 1";

    static void show(String label, ResultSet rows, String... columns) throws SQLException {
        List<String> seen = new ArrayList<>();
        while (rows.next()) {
            List<String> values = new ArrayList<>();
            for (String column : columns) values.add(rows.getString(column));
            seen.add(String.join(" ", values));
        }
        System.out.println(label + ": " + seen);
    }

    public static void main(String[] arguments) throws Exception {
        Class.forName("org.apache.hive.jdbc.HiveDriver");
        Connection connection = DriverManager.getConnection(arguments[0], "ann", arguments[1]);
        Statement statement = connection.createStatement();
        statement.execute("CREATE TABLE t (id INT COMMENT 'key', price DECIMAL(5, 2), tags ARRAY<STRING>, "
            + "PRIMARY KEY (id) DISABLE NOVALIDATE, FOREIGN KEY (price) REFERENCES prices (amount) DISABLE NOVALIDATE)");
        statement.execute("CREATE VIEW v AS SELECT id FROM t");
        PreparedStatement insert = connection.prepareStatement("INSERT INTO t SELECT ?, 2.5, array(?)");
        insert.setInt(1, 7);
        insert.setString(2, "it's");
        insert.executeUpdate();

        ResultSet rows = statement.executeQuery("SELECT * FROM t");
        ResultSetMetaData columns = rows.getMetaData();
        System.out.println("price: " + columns.getColumnTypeName(2) + " " + columns.getPrecision(2) + " " + columns.getScale(2));
        show("rows", rows, "id", "price", "tags");

        DatabaseMetaData catalog = connection.getMetaData();
        System.out.println("product: " + catalog.getDatabaseProductName() + " " + catalog.getDatabaseProductVersion());
        show("catalogs", catalog.getCatalogs(), "TABLE_CAT");
        show("schemas", catalog.getSchemas(), "TABLE_SCHEM");
        show("kinds", catalog.getTableTypes(), "TABLE_TYPE");
        show("tables", catalog.getTables(null, "default", "%", null), "TABLE_NAME", "TABLE_TYPE");
        show("views", catalog.getTables(null, null, "%", new String[] {"VIEW"}), "TABLE_NAME");
        show("columns", catalog.getColumns(null, "default", "t", "%"), "COLUMN_NAME", "DATA_TYPE", "TYPE_NAME", "REMARKS");
        show("functions", catalog.getFunctions(null, null, "concat_w%"), "FUNCTION_NAME");
        show("keys", catalog.getPrimaryKeys(null, "default", "t"), "COLUMN_NAME");
        show("references", catalog.getCrossReference(null, "default", "prices", null, "default", "t"), "FKCOLUMN_NAME", "PKCOLUMN_NAME");
        ResultSet types = catalog.getTypeInfo();
        types.next();
        System.out.println("first type: " + types.getString("TYPE_NAME"));

        statement.setQueryTimeout(1);
        try {
            statement.executeQuery(ENDLESS);
        } catch (SQLTimeoutException timeout) {
            System.out.println("timed out");
        }
        statement.setQueryTimeout(0);
        new Timer(true).schedule(new TimerTask() {
            public void run() {
                try { statement.cancel(); } catch (SQLException failure) { failure.printStackTrace(); }
            }
        }, 1000, 500);
        try {
            statement.executeQuery(ENDLESS);
        } catch (SQLException cancelled) {
            System.out.println("cancelled: " + cancelled.getSQLState());
        }
        connection.close();
    }
}
