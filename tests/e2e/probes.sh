# shellcheck shell=bash
# The operator's probes and metrics. Needs an installation with one replica, and leaves it so.

probes_scenarios() {
	scenario \
		a_standby_is_live_and_ready \
		the_leader_counts_pipelines_by_phase
	scenario the_metrics_service_follows_the_pods
}

# ask pod/NAME PATH
ask() { kubectl get --raw "/api/v1/namespaces/${system:?}/pods/${1#pod/}:8080/proxy$2"; }

# metric pod/NAME SERIES: its value, or nothing.
metric() { ask "$1" /metrics | awk -v series="runnel_operator_$2" '$1 == series { print $2 }'; }

scale_operator() {
	set_replicas "$1"
	in_system rollout status deployment/runnel-operator --timeout="${patience:?}s"
	eventually prints "$1" operator_count
}

a_standby_is_live_and_ready() {
	local standby
	scale_operator 2
	await_a_leader_and_a_standby
	standby=$(standby_pod)
	prints ok ask "$standby" /healthz
	prints ok ask "$standby" /readyz
	prints 0 metric "$standby" leader
	prints 1 metric "$(leader_pod)" leader
}

the_leader_counts_pipelines_by_phase() {
	local leader paused='pipelines{project="counted",phase="Paused"}'
	leader=$(leader_pod)
	sed 's/project: acme/project: counted\n  paused: true/; s/name: one-off/name: counted/' \
		deploy/examples/job.yaml | kubectl apply -f -
	eventually prints 1 metric "$leader" "$paused"
	prints 0 metric "$leader" 'pipelines_ready{project="counted"}'
	prints "[1-9]*" metric "$leader" reconcile_duration_seconds_count
	ask "$leader" /metrics | .deps/metrics/usr/bin/promtool check metrics
	prints "" metric "$(standby_pod)" "$paused"
	kubectl delete pipeline/counted
	eventually prints "" metric "$leader" "$paused"
}

scraped_pods() {
	in_system get endpointslices -l kubernetes.io/service-name=runnel-operator-metrics \
		-o 'jsonpath={range .items[*]}{.ports[0].port} pod/{.endpoints[*].targetRef.name}{end}'
}

the_metrics_service_follows_the_pods() {
	eventually prints "8080 pod/* runnel-operator-*" scraped_pods
	scale_operator 1
	eventually prints "8080 $(operator_pods)" scraped_pods
}
