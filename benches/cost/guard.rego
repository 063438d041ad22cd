# Three of dnsguard's rules, written to be quick: each starts with comparisons that OPA can index, and
# `data.cluster` holds only kube-system's Services and Deployments, by name, as kube-mgmt would load them.
package system

request := input.request

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": response,
}

response := {"uid": request.uid, "allowed": false, "status": {"code": 403, "message": concat("; ", deny)}} if {
	count(deny) > 0
} else := {"uid": request.uid, "allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))} if {
	count(patch) > 0
} else := {"uid": request.uid, "allowed": true}

deny contains message if {
	input.request.kind.kind == "Service"
	input.request.operation == "DELETE"
	is_dns(request.oldObject)
	not allows(request.oldObject, "service-deletion")
	message := sprintf("[service-deletion] Deleting Service %s takes cluster DNS down", [request.oldObject.metadata.name])
}

deny contains message if {
	input.request.kind.kind == "Deployment"
	some selector in dns_selectors
	selects(selector, request.object.spec.template.metadata.labels)
	some name, other in data.cluster.deployments
	name != request.object.metadata.name
	selects(selector, other.spec.template.metadata.labels)
	not was_selected(selector)
	not allows(request.object, "second-provider")
	message := sprintf("[second-provider] Deployment %s already provides cluster DNS", [name])
}

patch contains {"op": "add", "path": "/spec/tolerations/-", "value": toleration} if {
	input.request.kind.kind == "Pod"
	input.request.operation == "CREATE"
	some selector in dns_selectors
	selects(selector, request.object.metadata.labels)
	some key in ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"]
	not tolerates(key)
	toleration := {"key": key, "operator": "Exists", "effect": "NoSchedule"}
}

dns_selectors contains service.spec.selector if {
	some service in data.cluster.services
	is_dns(service)
}

is_dns(service) if service.metadata.name == "kube-dns"

else if {
	some port in service.spec.ports
	port.port == 53
	port.protocol == "UDP"
}

selects(selector, labels) if object.filter(labels, selector) == selector

was_selected(selector) if selects(selector, request.oldObject.spec.template.metadata.labels)

tolerates(key) if request.object.spec.tolerations[_].key == key

allows(resource, rule) if rule in split(resource.metadata.annotations["dnsguard.dev/allow"], ",")
