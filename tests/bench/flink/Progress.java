import java.util.Properties;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.SimpleCounter;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;
import org.apache.flink.metrics.reporter.Scheduled;

/** Prints how many rows the source has read, from the counters that Flink keeps anyway. */
public final class Progress implements MetricReporterFactory, MetricReporter, Scheduled
{
    private static volatile Counter rowsIn = new SimpleCounter(), rowsOut = new SimpleCounter();

    static String summary()
    {
        return rowsIn.getCount() + " rows in, " + rowsOut.getCount() + " rows out";
    }

    @Override public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group)
    {
        String operator = group.getAllVariables().getOrDefault("<operator_name>", "");

        if (name.equals("numRecordsOut") && operator.startsWith("Source"))
            rowsIn = (Counter)metric;
        if (name.equals("numRecordsIn") && operator.matches(".*(Sink: results|Writer).*"))
            rowsOut = (Counter)metric;
    }

    @Override public void report()
    {
        System.out.println("progress " + rowsIn.getCount());
    }

    @Override public MetricReporter createMetricReporter(Properties properties)
    {
        return this;
    }

    @Override public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group)
    {
    }

    @Override public void open(MetricConfig config)
    {
    }

    @Override public void close()
    {
    }
}
