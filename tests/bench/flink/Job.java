import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Job FILE: runs a Flink SQL job on a cluster inside this JVM. The file has a statement a line. The
 * last is the query, and the one before it creates the table "results", with %s for its columns.
 */
public final class Job
{
    public static void main(String[] arguments) throws Exception
    {
        List<String> lines = Files.readAllLines(Path.of(arguments[0]));
        TableEnvironment tables = TableEnvironment.create(configure());
        int last = lines.size() - 1;

        lines.subList(0, last - 1).forEach(tables::executeSql);
        Table query = tables.sqlQuery(lines.get(last));
        tables.executeSql(lines.get(last - 1).replace("%s", columns(query)));
        query.executeInsert("results").await();
        System.out.println(Progress.summary());
        System.exit(0);
    }

    private static Configuration configure()
    {
        Configuration config = new Configuration();

        config.setString("parallelism.default", "1");
        config.setString("pipeline.object-reuse", "true");
        config.setString("execution.checkpointing.interval", "5s");
        config.setString("execution.checkpointing.mode", "AT_LEAST_ONCE");
        config.setString("execution.checkpointing.dir",
                         Path.of("checkpoints").toAbsolutePath().toUri().toString());
        config.setString("restart-strategy.type", "none");
        config.setString("rest.bind-address", "127.0.0.1");
        config.setString("jobmanager.bind-host", "127.0.0.1");
        config.setString("taskmanager.bind-host", "127.0.0.1");
        if (System.getProperty("progress.ms") != null) {
            config.setString("metrics.reporter.progress.factory.class", Progress.class.getName());
            config.setString("metrics.reporter.progress.interval",
                             System.getProperty("progress.ms") + "ms");
        }
        return config;
    }

    private static String columns(Table query)
    {
        return query.getResolvedSchema()
            .getColumns()
            .stream()
            .map(column -> "`" + column.getName() + "` " + column.getDataType())
            .collect(Collectors.joining(", "));
    }
}
